import { Button, HStack } from "@chakra-ui/react";
import { GitPullRequestArrow, Save } from "lucide-react";

import { useRefs, useSave } from "../../../api/contracts";
import { useMe } from "../../../api/me";
import type { Saved } from "../../../api/types";
import { Notice } from "../../../components/Notice";
import { useEditing } from "../editing";
import { nextVersion } from "../work";

export function SaveButtons({ onSaved }: { onSaved: (saved: Saved) => void }) {
  const { draft, edit } = useEditing();
  const { can_propose } = useMe();
  const save = useSave(draft, onSaved);
  const next = nextVersion(draft.id, useRefs().data ?? []) ?? draft.version;

  if (next !== draft.version) {
    return (
      <Notice
        status="warning"
        title={`v${next - 1} was saved while you were editing`}
        action={<Button onClick={() => edit({ version: next })}>Make this v{next}</Button>}
      >
        This draft lacks that version's changes. Check the diff above for anything that saving would undo.
      </Notice>
    );
  }
  return (
    <>
      {save.error && (
        <Notice status="error" title="Nothing was saved">
          {save.error.message}
        </Notice>
      )}
      <HStack wrap="wrap">
        <Button disabled={save.isPending} onClick={() => save.mutate(false)}>
          <Save /> Save as v{draft.version}
        </Button>
        {can_propose && (
          <Button variant="outline" disabled={save.isPending} onClick={() => save.mutate(true)}>
            <GitPullRequestArrow /> Propose on a git branch
          </Button>
        )}
      </HStack>
    </>
  );
}
