import { Grid, Stack, Text } from "@chakra-ui/react";

import { useRefs, useRendered } from "../../../api/contracts";
import type { Saved } from "../../../api/types";
import { Changes } from "../../../components/Changes";
import { CodeText } from "../../../components/CodeText";
import { LineDiff } from "../../../components/LineDiff";
import { Loading } from "../../../components/Loaded";
import { Notice } from "../../../components/Notice";
import { Panel } from "../../../components/Panel";
import { useEditing } from "../editing";
import { newestVersion } from "../work";
import { CatchUp } from "./CatchUp";
import { EditYaml } from "./EditYaml";
import { Impact } from "./Impact";
import { SaveButtons } from "./SaveButtons";

export function Review({ onSaved }: { onSaved: (saved: Saved) => void }) {
  const { draft } = useEditing();
  const newest = newestVersion(draft.id, useRefs().data ?? []);
  const isBehind = newest !== undefined && draft.follows !== `${draft.id}@v${newest}`;
  return isBehind ? <CatchUp newest={newest} /> : <Rendered onSaved={onSaved} />;
}

function Rendered({ onSaved }: { onSaved: (saved: Saved) => void }) {
  const { draft, backend } = useEditing();
  const { data, error } = useRendered(draft);
  if (error) {
    return (
      <Notice status="error" title="This draft cannot be saved yet">
        {error.message}
      </Notice>
    );
  }
  if (!data) return <Loading what="the YAML" />;
  const { diff, problems, warnings, yaml } = data;
  return (
    <Grid templateColumns={{ base: "minmax(0, 1fr)", lg: "repeat(2, minmax(0, 1fr))" }} gap="4" alignItems="start">
      <Stack gap="4">
        {warnings.length > 0 && <Notice status="warning">{warnings.join("\n")}</Notice>}
        <Panel title="Changes" hint={diff && `From v${data.compared_with}`}>
          {diff ? (
            <Changes diff={diff} />
          ) : (
            <Text color="fg.muted">
              {draft.follows?.startsWith(`${draft.id}@v`)
                ? "No earlier version loads."
                : "This is the contract's first version."}
            </Text>
          )}
        </Panel>
        {diff?.changes.length ? <Impact key={backend + yaml} /> : null}
        {problems.length ? (
          <Notice status="warning" title="This draft cannot be saved yet">
            {problems.map(({ line, message }) => (line && line > 1 ? `Line ${line}: ${message}` : message)).join("\n")}
          </Notice>
        ) : (
          <SaveButtons onSaved={onSaved} />
        )}
      </Stack>
      <Stack gap="4">
        {diff?.lines && <LineDiff text={diff.lines} />}
        <CodeText title={`${draft.id}.v${draft.version}.yaml`} language="YAML" text={yaml} />
        <EditYaml yaml={yaml} />
      </Stack>
    </Grid>
  );
}
