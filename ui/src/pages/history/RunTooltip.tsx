import { HStack, Stack, Text } from "@chakra-ui/react";

import type { RunSummary } from "../../api/types";
import { AnomalyBadge } from "../../components/AnomalyBadge";
import { StatusBadge } from "../../components/StatusBadge";
import { count, plural, shortMoment } from "../../lib/format";
import { runLabel } from "../../lib/runs";

export function RunTooltip({ run }: { run: RunSummary | undefined }) {
  if (!run) return null;
  return (
    <Stack
      role="status"
      bg="bg.panel"
      borderWidth="1px"
      rounded="md"
      shadow="md"
      p="2.5"
      gap="1"
      textStyle="xs"
      maxW="xs"
    >
      <HStack>
        <StatusBadge state={run.status} />
        {run.anomalous && <AnomalyBadge />}
        <Text fontWeight="medium">
          {runLabel(run)} · v{run.contract_version}
        </Text>
      </HStack>
      <Text color="fg.muted" overflowWrap="anywhere">
        Ran {shortMoment(run.executed_at)}
        {run.run_id && ` in ${run.run_id}`}
      </Text>
      <Text>
        {count(run.passed)} passed, {count(run.warned)} warned, {count(run.failed)} failed, {count(run.errored)} in
        error
      </Text>
      {run.row_count !== null && (
        <Text>
          {plural(run.row_count, "row")}, {count(run.rows_held)} held
        </Text>
      )}
      {run.anomalies.map(({ message }) => (
        <Text key={message} color="overdue.fg">
          {message}
        </Text>
      ))}
      {run.partial && <Text color="fg.muted">Only some of the checks were selected.</Text>}
    </Stack>
  );
}
