import { Button, Spacer, Stack } from "@chakra-ui/react";
import { Play } from "lucide-react";
import { useId, useRef, useState } from "react";

import type { DraftCheck, Rule } from "../../../api/types";
import { usePreview } from "../../../api/warehouse";
import { Modal } from "../../../components/Modal";
import { Notice } from "../../../components/Notice";
import { filledIn, useEditing } from "../editing";
import { PreviewResult } from "./PreviewResult";
import { RuleForm } from "./RuleForm";

interface Props {
  rules: Rule[];
  /** None for a new rule. */
  start: DraftCheck | undefined;
  onApply: (check: DraftCheck) => void;
  onClose: () => void;
}

export function RuleDialog({ rules, start, onApply, onClose }: Props) {
  const { backend, draft } = useEditing();
  const [check, setCheck] = useState<DraftCheck>(start ?? { rule: "", severity: "blocking" });
  const preview = usePreview(backend, draft);
  const formId = useId();
  const form = useRef<HTMLFormElement>(null);

  const footer = (
    <>
      <Button
        variant="outline"
        loading={preview.isPending}
        loadingText="Testing"
        onClick={() => form.current?.reportValidity() && preview.mutate(check)}
      >
        <Play /> Test on live data
      </Button>
      <Spacer />
      <Button variant="ghost" hideBelow="sm" onClick={onClose}>
        Cancel
      </Button>
      <Button type="submit" form={formId}>
        {start ? "Apply" : "Add the rule"}
      </Button>
    </>
  );
  return (
    <Modal
      title={start ? "Edit the rule" : "Add a rule"}
      size="lg"
      closeOnInteractOutside={false}
      onClose={onClose}
      footer={footer}
    >
      <Stack asChild gap="4">
        <form
          id={formId}
          ref={form}
          onSubmit={(event) => {
            event.preventDefault();
            onApply(check);
          }}
        >
          <RuleForm
            rules={rules}
            check={check}
            onChange={(to) => {
              setCheck(to);
              preview.reset();
            }}
          />
        </form>
      </Stack>
      {(preview.data ?? preview.error) && (
        <div ref={bringIntoView}>
          {preview.data && (
            <PreviewResult
              preview={preview.data}
              rowLevel={rules.some(({ name, row_level }) => name === check.rule && row_level)}
              where={`${filledIn(draft.dataset ?? "", draft)} in ${backend}`}
            />
          )}
          {preview.error && (
            <Notice status="error" title="The rule could not be tested">
              {preview.error.message}
            </Notice>
          )}
        </div>
      )}
    </Modal>
  );
}

function bringIntoView(element: HTMLElement | null) {
  element?.scrollIntoView({ block: "nearest" });
}
