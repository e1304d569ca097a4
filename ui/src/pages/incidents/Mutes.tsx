import { type Mute, useMutes } from "../../api/incidents";
import { AppLink } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { Dotted } from "../../components/Dotted";
import { Loaded } from "../../components/Loaded";
import { Panel } from "../../components/Panel";
import { moment } from "../../lib/format";
import { paths } from "../../lib/paths";
import { UnmuteButton } from "./actions";

function CheckLink({ muted: { contract_id, check_name } }: { muted: Mute }) {
  return (
    <AppLink to={paths.history(contract_id, check_name)} title={`In the contract ${contract_id}`}>
      <Dotted name={check_name} />
    </AppLink>
  );
}

const text = { minW: "40", overflowWrap: "anywhere" };

const columns: Column<Mute>[] = [
  { header: "Check", meta: text, cell: ({ row }) => <CheckLink muted={row.original} /> },
  { header: "Until", accessorFn: ({ until }) => moment(until) },
  { header: "A failure", accessorFn: ({ let_through }) => (let_through ? "Is let through" : "Still blocks") },
  { header: "Who", meta: text, accessorKey: "muted_by" },
  { header: "Why", meta: text, accessorKey: "reason" },
  { header: "Action", meta: { _before: { srOnly: true } }, cell: ({ row }) => <UnmuteButton muted={row.original} /> },
];

const rowId = ({ contract_id, check_name }: Mute) => JSON.stringify([contract_id, check_name]);

/** The mutes that are in force, if there are any. */
export function Mutes({ contract }: { contract?: string }) {
  const query = useMutes(contract);
  if (query.isPending) return null;
  return (
    <Loaded query={query} what="the mutes">
      {(mutes) =>
        mutes.length > 0 && (
          <Panel title="Muted checks">
            <DataTable label="Muted checks" columns={columns} rows={mutes} rowId={rowId} stacks />
          </Panel>
        )
      }
    </Loaded>
  );
}
