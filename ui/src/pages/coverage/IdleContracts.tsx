import type { Coverage } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { Panel } from "../../components/Panel";
import { StatusBadge } from "../../components/StatusBadge";
import { paths } from "../../lib/paths";

type Contract = Coverage["idle_contracts"][number];

const TITLE = "Contracts that do not run";

const COLUMNS: Column<Contract>[] = [
  {
    header: "Contract",
    cell: ({ row: { original } }) => (
      <AppLink to={paths.versions(original.contract_id)}>{original.contract_id}</AppLink>
    ),
  },
  { header: "State", cell: ({ row }) => <StatusBadge state={row.original.state} /> },
  { header: "Why", accessorKey: "reason", meta: { overflowWrap: "anywhere" } },
];

export function IdleContracts({ contracts }: { contracts: Contract[] }) {
  if (!contracts.length) return null;
  return (
    <Panel title={TITLE} hint="A contract verifies nothing until it runs. dq check --all runs every one.">
      <DataTable label={TITLE} columns={COLUMNS} rows={contracts} rowId={({ contract_id }) => contract_id} stacks />
    </Panel>
  );
}
