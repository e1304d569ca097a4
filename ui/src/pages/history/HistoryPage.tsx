import { Box, Code, Grid } from "@chakra-ui/react";
import { CircleDashed, Compass } from "lucide-react";

import { useGrid, useRun, useTrend } from "../../api/history";
import type { RunSummary } from "../../api/types";
import { LinkButton } from "../../components/AppLink";
import { Dimensions } from "../../components/Dimensions";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { Pager } from "../../components/Pager";
import { Panel } from "../../components/Panel";
import { paths } from "../../lib/paths";
import { latestWhole } from "../../lib/runs";
import { usePage } from "../../lib/usePage";
import { useUrlState } from "../../lib/useUrlState";
import { useContract } from "../contract/useContract";
import { DriftPanel } from "../drift/DriftPanel";
import { CheckGrid } from "./CheckGrid";
import { CheckHistory } from "./CheckHistory";
import { ChecksChart } from "./ChecksChart";
import { PartialPasses } from "./PartialPasses";
import { RowsChart } from "./RowsChart";

const CHART_RUNS = 60;
const GRID_RUNS = 30;

export function HistoryPage() {
  const { id } = useContract();
  return (
    <Loaded query={useTrend(id)} what="the runs">
      {(runs) => (runs.length ? <History key={id} id={id} newest={runs} /> : <NoRuns />)}
    </Loaded>
  );
}

function History({ id, newest }: { id: string; newest: RunSummary[] }) {
  const url = useUrlState();
  const check = url.get("check");
  const latest = useRun((latestWhole(newest) as RunSummary).report_id);
  const page = usePage(GRID_RUNS, Infinity, "older");
  const listing = { offset: page.offset, partial_passes: url.get("runs") === "all" };
  const trend = useTrend(id, listing);
  const grid = useGrid(id, GRID_RUNS, listing);
  const partialPasses = grid.data?.partial_passes ?? 0;
  return (
    <>
      {partialPasses > 0 && <PartialPasses count={partialPasses} />}
      <Loaded query={trend} what="these runs">
        {(runs) => (
          <Grid templateColumns={{ base: "1fr", lg: "1fr 1fr" }} gap="4">
            <ChecksChart runs={runs.slice(-CHART_RUNS)} />
            <RowsChart runs={runs.slice(-CHART_RUNS)} />
          </Grid>
        )}
      </Loaded>
      <DriftPanel contract={id} />
      <Panel title="By dimension" hint={partialPasses ? "In the latest run of all the checks" : "In the latest run"}>
        <Loaded query={latest} what="the latest run">
          {(run) => <Dimensions checks={run.results} />}
        </Loaded>
      </Panel>
      {grid.data && grid.data.total_runs > GRID_RUNS && (
        <Box as="section" aria-label="Older runs" mt="-3">
          <Pager page={page} total={grid.data.total_runs} of="runs, from the newest" />
        </Box>
      )}
      <Loaded query={grid} what="the checks">
        {(found) => <CheckGrid contract={id} grid={found} />}
      </Loaded>
      {check && (
        <CheckHistory
          key={check}
          contract={id}
          check={check}
          rowLevel={latest.data?.results.some((result) => result.check_name === check && result.row_level)}
          onClose={() => url.set({ check: null, history: null, page: url.get("page") })}
        />
      )}
    </>
  );
}

function NoRuns() {
  const { id, unknown } = useContract();
  return unknown ? (
    <Empty
      icon={Compass}
      title="No such contract"
      action={<LinkButton to={paths.overview}>Go to the overview</LinkButton>}
    >
      It has neither a file nor a run. The overview lists every contract.
    </Empty>
  ) : (
    <Empty icon={CircleDashed} title="This contract has never run">
      Nothing has been verified yet. Run <Code>dq check {id}</Code>, or put <Code>@dq.contract("{id}")</Code> above the
      task that writes its table.
    </Empty>
  );
}
