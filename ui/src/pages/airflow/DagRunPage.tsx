import { Box, Code } from "@chakra-ui/react";
import { useQuery } from "@tanstack/react-query";
import { CircleDashed } from "lucide-react";
import { Navigate, useParams } from "react-router";

import { answer, api } from "../../api/client";
import type { RunSummary } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { PageHeader } from "../../components/PageHeader";
import { Pager } from "../../components/Pager";
import { StatusBadge } from "../../components/StatusBadge";
import { count } from "../../lib/format";
import { paths } from "../../lib/paths";
import { usePage } from "../../lib/usePage";

/** Its tasks may still be running. */
const REFRESH_MS = 10_000;

function checks({ failed, errored, warned, passed, partial }: RunSummary): string {
  const counts = Object.entries({ failed, "in error": errored, warned, passed }).filter(([, size]) => size);
  return counts.map(([word, size]) => `${count(size)} ${word}`).join(", ") + (partial ? " (only some selected)" : "");
}

const columns: Column<RunSummary>[] = [
  { header: "Status", cell: ({ row }) => <StatusBadge state={row.original.status} /> },
  {
    header: "Contract",
    cell: ({ row: { original: run } }) => (
      <AppLink to={paths.run(run.contract_id, run.report_id)}>{`${run.contract_id}@v${run.contract_version}`}</AppLink>
    ),
  },
  { header: "Task", accessorFn: (run) => (run.map_index < 0 ? run.task_id : `${run.task_id} [${run.map_index}]`) },
  { header: "Checks", accessorFn: checks },
  { header: "Rows", accessorFn: (run) => (run.row_count === null ? "" : count(run.row_count)) },
  { header: "Held", accessorFn: (run) => count(run.rows_held) },
];

/** The Data Quality tab of a DAG run, or of one of its tasks. */
export function DagRunPage() {
  const { dagId = "", runId = "", taskId, mapIndex = "" } = useParams();
  const page = usePage(50);
  // Where Airflow's page has no index, it leaves its placeholder in the address.
  const map_index = /^-?\d+$/.test(mapIndex) ? Number(mapIndex) : undefined;
  const query = { dag_id: dagId, run_id: runId, task_id: taskId, map_index, limit: page.size, offset: page.offset };
  const found = useQuery({
    queryKey: ["dag run", query],
    queryFn: () => answer(api.GET("/api/dag-run", { params: { query } })),
    refetchInterval: REFRESH_MS,
  });
  const what = taskId ? "task" : "DAG run";
  const [first] = found.data?.items ?? [];
  // One of a mapped task's instances must not pass for all of them.
  if (taskId && first && found.data?.total === 1 && first.map_index === (map_index ?? -1)) {
    return <Navigate replace to={paths.run(first.contract_id, first.report_id)} />;
  }
  return (
    <>
      <PageHeader title={`Results of this ${what}`} hint={[dagId, runId, taskId].filter(Boolean).join(" › ")} />
      <Loaded query={found} what="the results">
        {({ items, total }) =>
          total ? (
            <Box>
              <DataTable label="Results" columns={columns} rows={items} rowId={(run) => run.report_id} stacks />
              <Pager page={page} total={total} />
            </Box>
          ) : (
            <Empty icon={CircleDashed} title={`This ${what} has recorded no check`}>
              Nothing is verified here. Results appear once a task with <Code>@dq.contract</Code> or{" "}
              <Code>dq.check</Code> has run, and stay until the store is pruned.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
