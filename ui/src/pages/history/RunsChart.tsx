import { Box, HStack, Span } from "@chakra-ui/react";
import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { CartesianGrid, ComposedChart, ReferenceDot, Tooltip, XAxis, YAxis } from "recharts";

import type { RunSummary } from "../../api/types";
import { Panel } from "../../components/Panel";
import { compact, dataDay, dataMoment } from "../../lib/format";
import { paths } from "../../lib/paths";
import { colourOf } from "../../lib/states";
import { RunTooltip } from "./RunTooltip";

interface Props {
  title: string;
  runs: RunSummary[];
  /** How high a run is drawn, which is where its anomaly is marked. */
  height: (run: RunSummary) => number;
  legend: ReactNode;
  children: ReactNode;
}

const GRID = "var(--chakra-colors-border)";
export const CLICKABLE_CHART = {
  "& .recharts-wrapper": { cursor: "pointer!" },
  "& :focus:not(:focus-visible)": { outline: "none" },
};
export const AXIS = { tick: { fill: "var(--chakra-colors-fg-muted)" }, tickLine: false, stroke: GRID };
const DAY_MS = 86_400_000;

export function Diamond({ cx = 0, cy = 0 }: { cx?: number; cy?: number }) {
  return (
    <path
      data-anomaly
      d={`M${cx} ${cy - 7}l7 7-7 7-7-7z`}
      fill={colourOf("overdue")}
      stroke="var(--chakra-colors-bg)"
      strokeWidth={1.5}
    />
  );
}

/** A chart with a step for each run and a diamond on each anomaly. A click opens the run. */
export function RunsChart({ title, runs, height, legend, children }: Props) {
  const navigate = useNavigate();
  const moments = new Map(runs.map((run) => [run.report_id, run.data_time]));
  const times = runs.map((run) => Date.parse(run.data_time));
  const tick = Math.max(...times) - Math.min(...times) > 5 * DAY_MS ? dataDay : dataMoment;
  return (
    <Panel
      title={title}
      actions={
        <HStack gap="3" rowGap="1" textStyle="xs" color="fg.muted" wrap="wrap">
          {legend}
          <Span>
            <Span color="overdue.mark" aria-hidden>
              ◆
            </Span>{" "}
            Anomaly
          </Span>
        </HStack>
      }
    >
      <Box h="48" textStyle="xs" css={CLICKABLE_CHART}>
        <ComposedChart
          responsive
          width="100%"
          height="100%"
          data={runs}
          aria-label={`${title}. The arrow keys move between runs.`}
          margin={{ top: 10, right: 8 }}
          onClick={({ activeLabel }) => {
            const run = runs.find(({ report_id }) => report_id === activeLabel);
            if (run) void navigate(paths.run(run.contract_id, run.report_id));
          }}
        >
          <CartesianGrid vertical={false} stroke={GRID} />
          <XAxis
            dataKey="report_id"
            tickFormatter={(id: string) => tick(moments.get(id) ?? "")}
            minTickGap={32}
            {...AXIS}
          />
          <YAxis tickFormatter={compact} allowDecimals={false} width={44} axisLine={false} {...AXIS} />
          <Tooltip
            isAnimationActive={false}
            wrapperStyle={{ zIndex: 1 }}
            content={({ label }) => <RunTooltip run={runs.find(({ report_id }) => report_id === label)} />}
          />
          {children}
          {runs
            .filter((run) => run.anomalous)
            .map((run) => (
              <ReferenceDot key={run.report_id} x={run.report_id} y={height(run)} shape={Diamond} />
            ))}
        </ComposedChart>
      </Box>
    </Panel>
  );
}
