import { Button, HStack } from "@chakra-ui/react";
import { GitPullRequestArrow, Save } from "lucide-react";

import { useSave } from "../../../api/contracts";
import { ApiError } from "../../../api/errors";
import { useMe } from "../../../api/me";
import type { Saved } from "../../../api/types";
import { Modal } from "../../../components/Modal";
import { Notice } from "../../../components/Notice";
import { useEditing } from "../editing";
import { OpenProposal } from "./OpenProposal";

export function SaveButtons({ onSaved }: { onSaved: (saved: Saved) => void }) {
  const { draft } = useEditing();
  const { can_propose } = useMe();
  const save = useSave(draft, onSaved);
  const gitRefused = save.variables?.propose && save.error instanceof ApiError && save.error.status === 400;
  const choices = (
    <>
      <Button variant="outline" onClick={save.reset}>
        Keep editing
      </Button>
      <Button onClick={() => save.mutate({ propose: false })}>Save without review</Button>
    </>
  );
  return (
    <>
      {gitRefused ? (
        <Modal
          role="alertdialog"
          title="Nothing was proposed. Save it without review?"
          onClose={save.reset}
          footer={choices}
        >
          {save.error?.message}
        </Modal>
      ) : (
        save.error && (
          <Notice status="error" title="Nothing was saved. Your draft is kept">
            {save.error.message}
          </Notice>
        )
      )}
      <HStack wrap="wrap">
        <Button disabled={save.isPending} onClick={() => save.mutate({ propose: false })}>
          <Save /> Save as v{draft.version}
        </Button>
        {can_propose && (
          <Button variant="outline" disabled={save.isPending} onClick={() => save.mutate({ propose: true })}>
            <GitPullRequestArrow /> Propose on a git branch
          </Button>
        )}
      </HStack>
      {can_propose && (
        <OpenProposal isBusy={save.isPending} onReplace={(replaces) => save.mutate({ propose: true, replaces })} />
      )}
    </>
  );
}
