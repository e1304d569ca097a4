import { Collapsible, HStack } from "@chakra-ui/react";
import { ChevronRight } from "lucide-react";

import type { Incident } from "../../api/incidents";
import { AppLink } from "../../components/AppLink";
import { Panel } from "../../components/Panel";
import { ago } from "../../lib/format";
import { paths } from "../../lib/paths";
import { AcknowledgeButton, MuteButton } from "./actions";
import { History } from "./History";

function state({ kind, opened_at, recovered_at, acknowledged_by }: Incident): string {
  if (recovered_at) return `recovered ${ago(recovered_at)}`;
  const opened = `${kind === "overdue" ? "overdue" : "failing"}, opened ${ago(opened_at)}`;
  return acknowledged_by ? `${opened}, acknowledged by ${acknowledged_by}` : opened;
}

/** On a run's page it is `folded`, so that the failures stay in sight. */
export function IncidentPanel({ incident, folded = false }: { incident: Incident; folded?: boolean }) {
  const { id, contract_id, checks, report_id, recovered_at, acknowledged_by, events } = incident;
  const link = report_id ? paths.run(contract_id, report_id) : paths.history(contract_id);
  const actions = !recovered_at && (
    <HStack wrap="wrap">
      {!acknowledged_by && <AcknowledgeButton incident={incident} />}
      {checks.length > 0 && <MuteButton contract={contract_id} checks={checks} />}
    </HStack>
  );
  const hint = folded ? (
    `The contract is ${state(incident)}`
  ) : (
    <>
      <AppLink to={link} textDecoration="underline">
        {contract_id}
      </AppLink>
      : {state(incident)}
    </>
  );
  return (
    <Panel title={`Incident ${id}`} hint={hint} actions={actions}>
      <Collapsible.Root defaultOpen={!folded} lazyMount>
        <Collapsible.Trigger display="flex" alignItems="center" gap="1" cursor="pointer" focusVisibleRing="outside">
          <Collapsible.Indicator color="fg.muted" _open={{ rotate: "90deg" }}>
            <ChevronRight size={16} aria-hidden />
          </Collapsible.Indicator>
          What has happened ({events.length})
        </Collapsible.Trigger>
        <Collapsible.Content animation="none" mt="2">
          <History incident={incident} />
        </Collapsible.Content>
      </Collapsible.Root>
    </Panel>
  );
}
