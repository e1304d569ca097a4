import { Box, Text } from "@chakra-ui/react";
import { useNavigate } from "react-router";
import { Area, ComposedChart, Line as Curve, ReferenceDot, Tooltip, XAxis, YAxis } from "recharts";

import { dataDay, dataMoment } from "../../lib/format";
import { paths } from "../../lib/paths";
import { AXIS, CLICKABLE_CHART, Diamond } from "../history/RunsChart";
import { describe, type Line } from "./figures";

const COLOUR = "var(--chakra-colors-brand-mark)";

/** One figure over the runs, with its usual range as a band. A click opens the run. */
export function FigureChart({ contract, line: { title, format, steps } }: { contract: string; line: Line }) {
  const navigate = useNavigate();
  const stepOf = (id: unknown) => steps.find(({ report_id }) => report_id === id);
  const latest = steps.at(-1);
  return (
    <Box as="figure" aria-label={title} minW="0" textStyle="xs">
      <figcaption>
        <Text textStyle="sm" fontWeight="medium" truncate title={title}>
          {title}
        </Text>
        <Text color={latest?.unusual ? "overdue.fg" : "fg.muted"}>Latest: {latest && describe(latest, format)}</Text>
      </figcaption>
      <Box h="32" css={CLICKABLE_CHART}>
        <ComposedChart
          responsive
          width="100%"
          height="100%"
          data={steps}
          aria-label={`${title}. The arrow keys move between runs.`}
          margin={{ top: 10, right: 8 }}
          onClick={({ activeLabel }) => {
            const step = stepOf(activeLabel);
            if (step) void navigate(paths.run(contract, step.report_id));
          }}
        >
          <XAxis
            dataKey="report_id"
            tickFormatter={(id) => dataDay(stepOf(id)?.data_time ?? "")}
            minTickGap={32}
            {...AXIS}
          />
          <YAxis
            domain={steps.some(({ value, usual }) => value || usual?.[1]) ? undefined : [0, 1]}
            tickFormatter={format}
            tickCount={3}
            width={52}
            axisLine={false}
            {...AXIS}
          />
          <Tooltip
            isAnimationActive={false}
            filterNull={false}
            wrapperStyle={{ zIndex: 1 }}
            content={({ label }) => {
              const step = stepOf(label);
              return (
                step && (
                  <Text role="status" bg="bg.panel" borderWidth="1px" rounded="md" shadow="md" p="2">
                    {dataMoment(step.data_time)}: {describe(step, format)}
                  </Text>
                )
              );
            }}
          />
          <Area
            dataKey="usual"
            stroke="none"
            fill={COLOUR}
            fillOpacity={0.15}
            activeDot={false}
            isAnimationActive={false}
          />
          <Curve dataKey="value" stroke={COLOUR} strokeWidth={2} dot={steps.length < 10} isAnimationActive={false} />
          {steps
            .filter((step) => step.unusual)
            .map((step) => (
              <ReferenceDot key={step.report_id} x={step.report_id} y={step.value ?? 0} shape={Diamond} />
            ))}
        </ComposedChart>
      </Box>
    </Box>
  );
}
