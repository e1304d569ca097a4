import { HStack } from "@chakra-ui/react";
import { useMemo } from "react";

import { useMe } from "../../api/me";
import type { Coverage } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { Pager } from "../../components/Pager";
import { Panel } from "../../components/Panel";
import { paths } from "../../lib/paths";
import { usePageOf } from "../../lib/usePage";

type Table = Coverage["tables"][number];

const TITLE = "Tables with gaps";
const PAGE_SIZE = 50;

const gapOf = ({ contracts, uncovered_columns, error }: Table) =>
  contracts.length ? (error ?? uncovered_columns.join(", ")) : "The whole table";

function columnsFor(backend: string, canWrite: boolean): Column<Table>[] {
  return [
    { header: "Table", accessorKey: "table", meta: { fontWeight: "medium", overflowWrap: "anywhere" } },
    { header: "Not covered", accessorFn: gapOf, meta: { overflowWrap: "anywhere" } },
    {
      header: "Contracts",
      cell: ({ row: { original } }) =>
        original.contracts.length ? (
          <HStack wrap="wrap">
            {original.contracts.map((id) => (
              <AppLink key={id} to={paths.versions(id)}>
                {id}
              </AppLink>
            ))}
          </HStack>
        ) : canWrite ? (
          <AppLink to={paths.draft({ backend, table: original.table })}>Draft a contract</AppLink>
        ) : (
          "None"
        ),
    },
  ];
}

export function TableGaps({ tables, backend }: { tables: Table[]; backend: string }) {
  const { can_write } = useMe();
  const columns = useMemo(() => columnsFor(backend, can_write), [backend, can_write]);
  const gaps = useMemo(() => tables.filter(gapOf).sort((a, b) => a.contracts.length - b.contracts.length), [tables]);
  const [shown, page] = usePageOf(gaps, PAGE_SIZE);
  if (!gaps.length) return null;
  return (
    <Panel title={TITLE} hint="Those with no contract, then those with columns that no contract names.">
      <DataTable label={TITLE} columns={columns} rows={shown} rowId={({ table }) => table} stacks />
      <Pager page={page} total={gaps.length} />
    </Panel>
  );
}
