import { Button } from "@chakra-ui/react";
import { useMutation } from "@tanstack/react-query";

import { mergeDraft } from "../../../api/contracts";
import { Notice } from "../../../components/Notice";
import { useEditing } from "../editing";

/** A draft that lacks the newest version would undo it, so it is merged before it can be saved. */
export function CatchUp({ newest }: { newest: number }) {
  const { draft, takeMerged } = useEditing();
  const merge = useMutation({ mutationFn: () => mergeDraft(draft), onSuccess: takeMerged });
  const wasStartedFromIt = draft.follows?.startsWith(`${draft.id}@v`);
  return (
    <>
      <Notice
        status="warning"
        title={
          wasStartedFromIt ? `v${newest} was saved while you were editing` : `${draft.id}@v${newest} exists already`
        }
        action={
          <Button loading={merge.isPending} onClick={() => merge.mutate()}>
            Merge with v{newest}
          </Button>
        }
      >
        {wasStartedFromIt
          ? "Merge its changes with yours, and review the result."
          : "Add this draft's columns and rules to it, or choose another id."}
      </Notice>
      {merge.error && <Notice status="error">{merge.error.message}</Notice>}
    </>
  );
}
