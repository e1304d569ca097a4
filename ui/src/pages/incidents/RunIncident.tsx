import { useIncidents } from "../../api/incidents";
import type { Run } from "../../api/types";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { ago } from "../../lib/format";
import { ApproveButton } from "./actions";
import { IncidentPanel } from "./IncidentPanel";
import { Mutes } from "./Mutes";

/** Whether the run's batch waits for an approval, or has had one. */
export function RunApproval({ run }: { run: Run }) {
  if (run.approval) {
    const { by, at, reason } = run.approval;
    const next = run.dag_id ? "\nIf its task is still failed, clear it: it will succeed without writing again." : "";
    return (
      <Notice status="warning" title={`Published on the approval of ${by}, ${ago(at)}`}>
        {reason + next}
      </Notice>
    );
  }
  if (!run.refused_table) return null;
  return (
    <Notice status="info" action={<ApproveButton run={run} />}>
      The refused batch can be published as it is, unless a later write has overtaken it.
    </Notice>
  );
}

/** What is open and what is muted in the run's contract, now. */
export function RunIncident({ run }: { run: Run }) {
  const query = useIncidents({ contract: run.contract_id, state: "open" });
  return (
    <>
      {!query.isPending && (
        <Loaded query={query} what="the incidents">
          {({ items }) => items.map((incident) => <IncidentPanel key={incident.id} incident={incident} folded />)}
        </Loaded>
      )}
      <Mutes contract={run.contract_id} />
    </>
  );
}
