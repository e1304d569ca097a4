import { Box, Flex, Heading, HStack, Stack, Text } from "@chakra-ui/react";

import type { Run } from "../../api/types";
import { Facts } from "../../components/Facts";
import { StatusMark } from "../../components/StatusMark";
import { ago, count, duration, logicalDate, moment, plural } from "../../lib/format";
import { RunSwitcher } from "./RunSwitcher";
import { TaskLink } from "./TaskLink";

function verdict({ total, failed, errored, warned, skipped }: Run): string {
  const problems = Object.entries({ failed, "could not be measured": errored, warned }).filter(([, size]) => size);
  const [[what, size] = ["passed", total], ...others] = problems;
  if (skipped.length) others.push(["skipped", skipped.length]);
  const rest = others.map(([word, number]) => ` · ${count(number)} ${word}`);
  return `${count(size)} of ${plural(total, "check")} ${what}${rest.join("")}`;
}

const WHEN_CHECKED = {
  before_publish: "Checked before it was published",
  in_transaction: "Checked before the commit",
  after_write: "Checked when readers could already see the rows",
};

function outcome({ published, rows_held, protection }: Run): string | null {
  const held = rows_held ? `${plural(rows_held, "row")} held` : null;
  if (held && protection === "after_write") return `${held} as copies and still in the table`;
  if (published === null) return held;
  if (!published) return "Nothing was published";
  return held ? `${held}, the rest published` : "Published";
}

export function RunHeader({ run }: { run: Run }) {
  const good = run.good_table;
  return (
    <Stack as="section" aria-label="Run" borderWidth="1px" rounded="lg" p="4" gap="3">
      <Flex justify="space-between" align="center" gap="3" wrap="wrap">
        <HStack gap="3">
          <StatusMark state={run.status} size={32} partial={run.partial} />
          <Box>
            <Heading size="md">{verdict(run)}</Heading>
            <Box color="fg.muted" textStyle="xs">
              {moment(run.executed_at)} · {ago(run.executed_at)} · took {duration(run.duration_ms)}
            </Box>
          </Box>
        </HStack>
        <RunSwitcher run={run} />
      </Flex>
      <Facts
        facts={{
          Version: `v${run.contract_version}`,
          Rows: run.row_count !== null && count(run.row_count),
          Outcome: outcome(run),
          Protection: run.protection && WHEN_CHECKED[run.protection],
          "Good rows": good && [good.catalog, good.schema, good.name].filter(Boolean).join("."),
          Slice: run.slice,
          "Logical date": run.logical_date && logicalDate(run.logical_date),
          "Run id": run.run_id,
          "Map index": run.map_index >= 0 && String(run.map_index),
          Partition: run.partition_key,
          Scope: run.scope,
          "Only these checks": run.select.join(", "),
          "Without these checks": run.exclude.join(", "),
          "Airflow task": run.dag_id && <TaskLink run={run} />,
          Anomalies: run.learning,
          Backend: run.backend && (
            <Text lineClamp={{ md: 1 }} maxW="sm" wordBreak="break-all" title={run.backend}>
              {run.backend}
            </Text>
          ),
        }}
      />
      {run.notes.length > 0 && (
        <Text overflowWrap="anywhere" whiteSpace="pre-wrap" borderTopWidth="1px" pt="3">
          {run.notes.join("\n")}
        </Text>
      )}
    </Stack>
  );
}
