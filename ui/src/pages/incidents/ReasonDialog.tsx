import { Button, Text, Textarea } from "@chakra-ui/react";
import { type ReactNode, useState } from "react";

import { useChangeWithReason } from "../../api/incidents";
import { useMe } from "../../api/me";
import { Labelled } from "../../components/Labelled";
import { Modal } from "../../components/Modal";
import { Notice } from "../../components/Notice";

interface Props {
  title: string;
  verb: string;
  needsReason?: boolean;
  act: (reason: string) => Promise<unknown>;
  onClose: () => void;
  /** What the action does, and its other fields. */
  children: ReactNode;
}

/** Asks why, and then acts. */
export function ReasonDialog({ title, verb, needsReason = false, act, onClose, children }: Props) {
  const { name } = useMe();
  const [reason, setReason] = useState("");
  const change = useChangeWithReason(act);
  const footer = (
    <>
      <Button variant="outline" onClick={onClose} disabled={change.isPending}>
        Cancel
      </Button>
      <Button
        colorPalette="brand"
        disabled={needsReason && !reason.trim()}
        loading={change.isPending}
        loadingText="Working"
        onClick={() => change.mutate(reason, { onSuccess: onClose })}
      >
        {verb}
      </Button>
    </>
  );
  return (
    <Modal title={title} onClose={() => change.isPending || onClose()} footer={footer}>
      {children}
      <Labelled label="Reason" required={needsReason}>
        <Textarea value={reason} onChange={({ target }) => setReason(target.value)} />
      </Labelled>
      <Text color="fg.muted">This is recorded with the time, under the name {name}.</Text>
      {change.error && <Notice status="error">{change.error.message}</Notice>}
    </Modal>
  );
}
