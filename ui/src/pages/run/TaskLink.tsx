import { HStack, Span } from "@chakra-ui/react";

import type { Run } from "../../api/types";
import { AirflowLink } from "../../components/AirflowLink";
import { CopyButton } from "../../components/CopyButton";
import { IN_FRAME } from "../../lib/place";

/** Airflow's frame may not open a tab, so there the link can be copied. */
export function TaskLink({ run }: { run: Run }) {
  const name = [run.dag_id, run.task_id].filter(Boolean).join(" › ");
  if (!run.task_url) return name;
  return (
    <HStack wrap="wrap" rowGap="0">
      <AirflowLink href={run.task_url} title={run.run_id ?? undefined}>
        {name}
      </AirflowLink>
      {run.attempt > 1 && <Span color="fg.muted">try {run.attempt}</Span>}
      {IN_FRAME && <CopyButton text={new URL(run.task_url, location.href).href} label="Copy link" />}
    </HStack>
  );
}
