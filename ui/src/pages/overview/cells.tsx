import { Box, HStack, Span, Text } from "@chakra-ui/react";
import { PackageX } from "lucide-react";

import type { ContractOverview } from "../../api/types";
import { AnomalyBadge } from "../../components/AnomalyBadge";
import { AppLink } from "../../components/AppLink";
import { RunStrip } from "../../components/RunStrip";
import { StatusBadge } from "../../components/StatusBadge";
import { StatusMark } from "../../components/StatusMark";
import { ago, count, percent, plural, withinDataset } from "../../lib/format";
import { paths } from "../../lib/paths";
import { telling } from "../../lib/runs";
import { STATES } from "../../lib/states";

interface Props {
  contract: ContractOverview;
}

const HISTORY_LENGTH = 12;

const isOutdated = ({ state }: ContractOverview) => state === "overdue" || state === "stale" || state === "broken";

export const Nothing = () => <Span color="fg.muted">–</Span>;

export function Name({ contract }: Props) {
  const { contract_id: id, report_id, state, open_held } = contract;
  return (
    <>
      <HStack wrap="wrap" rowGap="0.5">
        <AppLink to={report_id ? paths.run(id, report_id) : paths.history(id)} fontWeight="semibold">
          {id}
        </AppLink>
        <Span color="fg.muted" textStyle="xs">
          v{contract.contract_version}
        </Span>
        <StatusBadge state={state} hideFrom="lg" />
        {contract.anomalous && <AnomalyBadge />}
        {open_held > 0 && (
          <AppLink to={paths.quarantine({ contract: id })} textStyle="xs" gap="1">
            <PackageX size={13} aria-hidden /> {plural(open_held, "row")} held
          </AppLink>
        )}
      </HStack>
      <Why contract={contract} />
    </>
  );
}

/** The reason comes first and whole. Whatever is left out is counted. */
function Why({ contract }: Props) {
  const { contract_id: id, dataset, reason, problems, map_index, warned, failed, errored } = contract;
  const [firstLine, ...otherLines] = reason?.split("\n") ?? [];
  const unnamed = warned + failed + errored - problems.length;
  const checks = [
    map_index >= 0 && `Map index ${map_index}:`,
    problems.map((check) => withinDataset(check, dataset)).join(", "),
    unnamed > 0 && `+${count(unnamed)}`,
  ];
  return (
    <Box color="fg.muted" textStyle="xs" overflowWrap="anywhere">
      {reason && (
        <Text title={reason}>
          {firstLine}
          {otherLines.length > 0 && ` +${plural(otherLines.length, "more line")}`}
        </Text>
      )}
      {problems.length > 0 && <Text>{checks.filter(Boolean).join(" ")}</Text>}
      {!reason && !problems.length && dataset !== id && dataset}
    </Box>
  );
}

export function Folded({ contract }: Props) {
  const { owner, last_executed_at: at, pass_rate, history, sla } = contract;
  return (
    <HStack hideFrom="lg" wrap="wrap" rowGap="1" columnGap="3" mt="1" textStyle="xs" overflowWrap="anywhere">
      {[owner, at && ago(at), pass_rate !== null && `${percent(pass_rate)} passed`].filter(Boolean).join(" · ")}
      {sla.length > 0 && <Slas contract={contract} />}
      {history.length > 0 && <History contract={contract} />}
    </HStack>
  );
}

export function PassRate({ contract }: Props) {
  if (contract.pass_rate === null) return <Nothing />;
  return (
    <Box whiteSpace="nowrap">
      <Text fontWeight="medium">{percent(contract.pass_rate)}</Text>
      <Text color="fg.muted" textStyle="xs">
        {count(contract.passed)} of {count(contract.total)}
      </Text>
    </Box>
  );
}

export function History({ contract }: Props) {
  if (!contract.history.length) return <Nothing />;
  // A row of old passes must not end in green.
  const outdated = isOutdated(contract);
  // Nor must a backfill of old days read as a recovery.
  const runs = telling(contract.history).toSorted((a, b) => Date.parse(a.data_time) - Date.parse(b.data_time));
  return (
    <HStack gap="2px">
      <RunStrip contract={contract.contract_id} runs={runs.slice(Number(outdated) - HISTORY_LENGTH)} />
      {outdated && <StatusMark state={contract.state} of="now" size={14} />}
    </HStack>
  );
}

export function Slas({ contract }: Props) {
  if (!contract.sla.length) return <Nothing />;
  // An SLA that was met when the contract last ran says nothing of now, once that run is too old.
  return contract.sla.map(({ check_name, status }) => {
    const state = isOutdated(contract) && status === "pass" ? "stale" : status;
    return (
      <HStack key={check_name} gap="1.5" textStyle="xs" title={`${STATES[state].label}: ${check_name}`}>
        <StatusMark state={state} size={14} />
        {check_name.split(".sla.").at(-1)}
      </HStack>
    );
  });
}
