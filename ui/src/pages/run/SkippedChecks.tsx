import type { Run } from "../../api/types";
import { type Column, DataTable } from "../../components/DataTable";
import { Panel } from "../../components/Panel";

const columns: Column<Run["skipped"][number]>[] = [
  { header: "What", meta: { minW: "40", overflowWrap: "anywhere" }, accessorKey: "name" },
  { header: "Why", meta: { minW: "48", flex: "1 1 100%" }, accessorKey: "reason" },
];

export function SkippedChecks({ skipped }: Pick<Run, "skipped">) {
  return (
    <Panel title="Skipped" hint="The contract asks for these, but this run did not check them.">
      <DataTable label="Skipped checks" columns={columns} rows={skipped} stacks />
    </Panel>
  );
}
