import { Button, Textarea } from "@chakra-ui/react";
import { useMutation } from "@tanstack/react-query";
import { FileCode } from "lucide-react";
import { useState } from "react";

import { draftFromYaml } from "../../../api/contracts";
import type { Draft } from "../../../api/types";
import { Modal } from "../../../components/Modal";
import { Notice } from "../../../components/Notice";
import { useEditing } from "../editing";

/** For whatever the editor has no field for. */
export function EditYaml({ yaml }: { yaml: string }) {
  const { draft, edit } = useEditing();
  const [text, setText] = useState<string>();
  const close = () => setText(undefined);
  const read = useMutation({ mutationFn: draftFromYaml, onSuccess: apply });

  function apply(to: Draft) {
    // The id in an ODCS document need not be the name of its file.
    const extra = to.id === draft.id ? to.extra : { ...to.extra, id: to.id };
    edit({ ...to, extra, id: draft.id, version: draft.version, follows: draft.follows });
    close();
  }

  const footer = (
    <Button loading={read.isPending} onClick={() => read.mutate(text ?? "")}>
      Apply
    </Button>
  );
  return (
    <>
      <Button variant="outline" alignSelf="start" onClick={() => setText(yaml)}>
        <FileCode /> Edit the YAML
      </Button>
      {text !== undefined && (
        <Modal title="Edit the YAML" size="xl" closeOnInteractOutside={false} onClose={close} footer={footer}>
          {read.error && <Notice status="error">{read.error.message}</Notice>}
          <Textarea
            aria-label="YAML"
            rows={24}
            wrap="off"
            fontFamily="mono"
            fontSize="xs"
            spellCheck={false}
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
        </Modal>
      )}
    </>
  );
}
