import { Button, FileUpload, Textarea } from "@chakra-ui/react";
import { useMutation } from "@tanstack/react-query";
import { FileCode, Upload } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";

import { importDbt } from "../../../api/contracts";
import type { ImportedDraft } from "../../../api/types";
import { Choice } from "../../../components/Choice";
import { Labelled } from "../../../components/Labelled";
import { Notice } from "../../../components/Notice";
import { paths } from "../../../lib/paths";
import { nameOf, uploadName } from "../origins";
import { BLANK, kept } from "../work";
import { StartCard } from "./StartCard";

export function FromDbt() {
  const navigate = useNavigate();
  const [text, setText] = useState("");
  const [models, setModels] = useState<string[]>([]);
  const [model, setModel] = useState("");
  const read = useMutation({ mutationFn: importDbt });

  function changeText(to: string) {
    setText(to);
    setModels([]);
    setModel("");
  }

  function onSuccess({ skipped_tests, datasets, ...draft }: ImportedDraft) {
    if (datasets.length > 1 && !model) return setModels(datasets);
    const dbt = draft.id;
    kept.set(uploadName(dbt), {
      draft: { ...BLANK, ...draft },
      origin: `Imported from the dbt model ${dbt}`,
      skipped: skipped_tests,
    });
    kept.drop(nameOf({ from: "", table: "", backend: "", dbt }));
    void navigate(paths.draft({ dbt }));
  }

  return (
    <StartCard
      icon={FileCode}
      title="From a dbt file"
      hint="Turns a model's or a source's tests into rules, and lists those that it cannot."
      submit="Import the tests"
      busy={read.isPending}
      onSubmit={() => read.mutate({ schema_yml: text, dataset: model || undefined }, { onSuccess })}
    >
      <Labelled label="schema.yml" required>
        <Textarea
          rows={6}
          fontFamily="mono"
          fontSize="xs"
          placeholder="Paste it here"
          value={text}
          onChange={({ target }) => changeText(target.value)}
        />
      </Labelled>
      <FileUpload.Root mt="-2" onFileAccept={({ files }) => files[0]?.text().then(changeText)}>
        <FileUpload.HiddenInput aria-label="dbt file" />
        <FileUpload.Trigger asChild>
          <Button variant="outline" size="xs">
            <Upload /> Choose a file
          </Button>
        </FileUpload.Trigger>
      </FileUpload.Root>
      {models.length > 0 && (
        <Labelled label="Model" required help="The file has several. Pick one, and import again.">
          <Choice none="Pick a model" options={models} value={model} onChange={setModel} />
        </Labelled>
      )}
      {read.error && <Notice status="error">{read.error.message}</Notice>}
    </StartCard>
  );
}
