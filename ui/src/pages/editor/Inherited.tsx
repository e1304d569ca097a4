import { Badge } from "@chakra-ui/react";

import type { Draft } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { Panel } from "../../components/Panel";
import { paths } from "../../lib/paths";
import { useEditing } from "./editing";
import { ParameterList } from "./rules/ParameterList";

function Base({ base }: { base: string }) {
  const [id = "", to] = base.split("@v");
  return <AppLink to={paths.versions(id, { to })}>{base}</AppLink>;
}

const columnColumns: Column<Draft["inherited_columns"][number]>[] = [
  { header: "Name", accessorKey: "name" },
  { header: "Type", accessorKey: "logical_type" },
  { header: "From", cell: ({ row }) => <Base base={row.original.base} /> },
];

const ruleColumns: Column<Draft["inherited_checks"][number]>[] = [
  { header: "Rule", accessorKey: "rule" },
  { header: "Column", accessorKey: "column" },
  { header: "Parameters", cell: ({ row }) => <ParameterList params={row.original.params} /> },
  { header: "Severity", cell: ({ row }) => <Badge colorPalette="idle">{row.original.severity}</Badge> },
  { header: "From", cell: ({ row }) => <Base base={row.original.base} /> },
];

const HINT = "They apply here too, and are changed in the contract that they come from.";

export function InheritedColumns() {
  const rows = useEditing().draft.inherited_columns;
  if (!rows.length) return null;
  return (
    <Panel title="Inherited columns" hint={HINT}>
      <DataTable label="Inherited columns" stacks columns={columnColumns} rows={rows} />
    </Panel>
  );
}

export function InheritedRules() {
  const rows = useEditing().draft.inherited_checks;
  if (!rows.length) return null;
  return (
    <Panel title="Inherited rules and SLAs" hint={HINT}>
      <DataTable label="Inherited rules" stacks columns={ruleColumns} rows={rows} />
    </Panel>
  );
}
