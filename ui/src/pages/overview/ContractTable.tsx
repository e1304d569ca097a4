import type { ContractOverview } from "../../api/types";
import { type Column, DataTable } from "../../components/DataTable";
import { StatusBadge } from "../../components/StatusBadge";
import { When } from "../../components/When";
import { Folded, History, Name, Nothing, PassRate, Slas } from "./cells";

/** A narrow screen has these in `Folded`. */
const wide = { hideBelow: "lg" };

const columns: Column<ContractOverview>[] = [
  {
    header: "Status",
    meta: { w: "28", ...wide },
    cell: ({ row }) => <StatusBadge state={row.original.state} />,
  },
  {
    header: "Contract",
    meta: { minW: "60" },
    cell: ({ row }) => (
      <>
        <Name contract={row.original} />
        <Folded contract={row.original} />
      </>
    ),
  },
  {
    header: "Owner",
    meta: { w: "56", maxW: "56", xl: { w: "64", maxW: "64" }, truncate: true, ...wide },
    cell: ({ row }) =>
      row.original.owner ? <span title={row.original.owner}>{row.original.owner}</span> : <Nothing />,
  },
  {
    header: "Last run",
    meta: { w: "32", ...wide },
    cell: ({ row }) => (row.original.last_executed_at ? <When at={row.original.last_executed_at} /> : <Nothing />),
  },
  { header: "Pass rate", meta: { w: "24", ...wide }, cell: ({ row }) => <PassRate contract={row.original} /> },
  { header: "SLAs", meta: { w: "28", ...wide }, cell: ({ row }) => <Slas contract={row.original} /> },
  {
    header: "History",
    meta: { w: "54", ...wide },
    cell: ({ row }) => <History contract={row.original} />,
  },
];

export function ContractTable({ contracts }: { contracts: ContractOverview[] }) {
  return (
    <DataTable label="Contracts" columns={columns} rows={contracts} rowId={(row) => row.contract_id} interactive />
  );
}
