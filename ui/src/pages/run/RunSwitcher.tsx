import { Box, Button, HStack } from "@chakra-ui/react";
import { ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactNode } from "react";

import { useTrend } from "../../api/history";
import type { Run, RunSummary } from "../../api/types";
import { LinkButton } from "../../components/AppLink";
import { RunStrip } from "../../components/RunStrip";
import { paths } from "../../lib/paths";

const STRIP_LENGTH = 14;

export function RunSwitcher({ run }: { run: Run }) {
  const { data: runs = [] } = useTrend(run.contract_id, { partial_passes: run.partial && run.status === "pass" });
  const at = runs.findIndex(({ report_id }) => report_id === run.report_id);
  if (at < 0 || runs.length < 2) return null;
  const end = Math.min(runs.length, Math.max(at + STRIP_LENGTH / 2, STRIP_LENGTH));
  return (
    <HStack as="nav" aria-label="Other runs">
      <Step to={runs[at - 1]}>
        <ChevronLeft /> Older
      </Step>
      <Box hideBelow="md">
        <RunStrip
          contract={run.contract_id}
          runs={runs.slice(0, end).slice(-STRIP_LENGTH)}
          current={run.report_id}
          size={18}
        />
      </Box>
      <Step to={runs[at + 1]}>
        Newer <ChevronRight />
      </Step>
    </HStack>
  );
}

function Step({ to, children }: { to: RunSummary | undefined; children: ReactNode }) {
  const look = { variant: "ghost", size: "xs", children } as const;
  return to ? <LinkButton to={paths.run(to.contract_id, to.report_id)} {...look} /> : <Button disabled {...look} />;
}
