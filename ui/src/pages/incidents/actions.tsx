import { Button, type ButtonProps, Input, Text } from "@chakra-ui/react";
import { BellOff, BellRing, Hand, Stamp } from "lucide-react";
import { type ReactNode, useState } from "react";

import { acknowledge, approve, type Incident, type Mute, mute, unmute } from "../../api/incidents";
import { useMe } from "../../api/me";
import type { Run } from "../../api/types";
import { Choice } from "../../components/Choice";
import { Labelled } from "../../components/Labelled";
import { Tick } from "../../components/Tick";
import { plural } from "../../lib/format";
import { ReasonDialog } from "./ReasonDialog";

interface Opener extends ButtonProps {
  dialog: (close: () => void) => ReactNode;
}

/** A button that opens a dialog. Only writers see it. */
function WritersButton({ dialog, ...rest }: Opener) {
  const [isOpen, setOpen] = useState(false);
  if (!useMe().can_write) return null;
  return (
    <>
      <Button variant="outline" onClick={() => setOpen(true)} {...rest} />
      {isOpen && dialog(() => setOpen(false))}
    </>
  );
}

export function AcknowledgeButton({ incident }: { incident: Incident }) {
  const dialog = (close: () => void) => (
    <ReasonDialog
      title={`Acknowledge incident ${incident.id}?`}
      verb="Acknowledge"
      act={(reason) => acknowledge(incident.id, reason)}
      onClose={close}
    >
      <Text>Others see that you are dealing with it, and it is not alerted again unless it spreads.</Text>
    </ReasonDialog>
  );
  return (
    <WritersButton dialog={dialog}>
      <Hand /> Acknowledge
    </WritersButton>
  );
}

interface Mutable {
  contract: string;
  checks: string[];
}

function MuteDialog({ contract, checks, onClose }: Mutable & { onClose: () => void }) {
  const [check, setCheck] = useState(checks[0] ?? "");
  const [until, setUntil] = useState("1d");
  const [let_through, setLetThrough] = useState(false);
  const act = (reason: string) => mute({ contract, check, until, reason, let_through });
  return (
    <ReasonDialog title="Mute a check" verb="Mute" needsReason act={act} onClose={onClose}>
      <Text>A muted check still runs and shows its result, but sends no alert.</Text>
      <Labelled label="Check">
        <Choice value={check} options={checks} onChange={setCheck} />
      </Labelled>
      <Labelled label="Until" required help="A span such as 4h, 2d or 1w, or a time in UTC such as 2026-03-02T09:00.">
        <Input value={until} onChange={({ target }) => setUntil(target.value)} />
      </Labelled>
      <Tick label="Let its bad rows through, with a warning" showLabel checked={let_through} onChange={setLetThrough} />
    </ReasonDialog>
  );
}

export function MuteButton(props: Mutable) {
  return (
    <WritersButton dialog={(close) => <MuteDialog {...props} onClose={close} />}>
      <BellOff /> Mute a check
    </WritersButton>
  );
}

export function UnmuteButton({ muted }: { muted: Mute }) {
  const dialog = (close: () => void) => (
    <ReasonDialog
      title={`Unmute ${muted.check_name}?`}
      verb="Unmute"
      act={(reason) => unmute(muted, reason)}
      onClose={close}
    >
      <Text>From its next run, the check alerts and blocks as its contract says.</Text>
    </ReasonDialog>
  );
  return (
    <WritersButton dialog={dialog} size="2xs" aria-label={`Unmute ${muted.check_name}`}>
      <BellRing /> Unmute
    </WritersButton>
  );
}

function ApproveDialog({ shown, onClose }: { shown: Run; onClose: () => void }) {
  // The page refreshes behind the dialog, and may then be of a later try.
  const [run] = useState(shown);
  const broken = run.results.filter(({ status }) => status === "fail" || status === "error").length;
  return (
    <ReasonDialog
      title={`Publish this batch to ${run.table?.name}?`}
      verb="Approve and publish"
      needsReason
      act={(reason) => approve(run.report_id, run.executed_at, reason)}
      onClose={onClose}
    >
      <Text>
        All its rows are published as they are, although {plural(broken, "check")} did not pass. This cannot be undone.
        It is refused if a later write has overtaken the batch.
      </Text>
    </ReasonDialog>
  );
}

export function ApproveButton({ run }: { run: Run }) {
  return (
    <WritersButton dialog={(close) => <ApproveDialog shown={run} onClose={close} />}>
      <Stamp /> Approve the batch
    </WritersButton>
  );
}
