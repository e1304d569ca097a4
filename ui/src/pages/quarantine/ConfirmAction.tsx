import { Button, Text } from "@chakra-ui/react";

import { useMe } from "../../api/me";
import { useHeldChange } from "../../api/quarantine";
import { Modal } from "../../components/Modal";
import { Notice } from "../../components/Notice";
import { plural } from "../../lib/format";
import type { Action, Done } from "./actions";
import type { Chosen } from "./selection";

interface Props {
  action: Action;
  chosen: Chosen;
  onClose: () => void;
  onDone: (done: Done) => void;
}

export function ConfirmAction({ action, chosen, onClose, onDone }: Props) {
  const { name } = useMe();
  const change = useHeldChange(() => action.run(chosen, name));
  const rows = plural(chosen.size, "row");

  const footer = (
    <>
      <Button variant="outline" onClick={onClose} disabled={change.isPending}>
        Cancel
      </Button>
      <Button
        colorPalette={action.palette}
        loading={change.isPending}
        loadingText="Working"
        onClick={() => change.mutate(undefined, { onSuccess: onDone })}
      >
        {action.verb}
      </Button>
    </>
  );
  return (
    <Modal
      role="alertdialog"
      title={action.question?.(rows) ?? `${action.verb} ${rows}?`}
      onClose={() => change.isPending || onClose()}
      footer={footer}
    >
      <Text>{action.effect}</Text>
      <Text color="fg.muted">This is recorded with the time, under the name {name}.</Text>
      {change.error && <Notice status="error">{change.error.message}</Notice>}
    </Modal>
  );
}
