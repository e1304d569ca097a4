import { Badge } from "@chakra-ui/react";
import { Columns3, FileCheck, ListChecks, Timer } from "lucide-react";
import { useState } from "react";

import type { Draft, Merged, Saved } from "../../api/types";
import { LinkButton } from "../../components/AppLink";
import { Notice } from "../../components/Notice";
import { PageHeader } from "../../components/PageHeader";
import { TabLinks } from "../../components/TabLinks";
import { count } from "../../lib/format";
import { useUrlState } from "../../lib/useUrlState";
import { Basics } from "./Basics";
import { Columns } from "./columns/Columns";
import { EditingContext } from "./editing";
import { MergeNotice } from "./MergeNotice";
import { Review } from "./review/Review";
import { SavedNotice } from "./review/SavedNotice";
import { Rules } from "./rules/Rules";
import { SkippedTests } from "./SkippedTests";
import { Slas } from "./Slas";
import { StartOver } from "./StartOver";
import { useBackend } from "./useBackend";
import { withMerged, type Work } from "./work";

interface Props {
  work: Work;
  onChange: (work: Work) => void;
  /** Given once there are edits to throw away. */
  onStartOver: (() => void) | undefined;
  onSaved: () => void;
}

export function Editor({ work, onChange, onStartOver, onSaved }: Props) {
  const url = useUrlState();
  const [saved, setSaved] = useState<Saved>();
  const { draft } = work;
  const editing = {
    draft,
    edit: (changes: Partial<Draft>) => onChange({ ...work, draft: { ...draft, ...changes } }),
    takeMerged: (merged: Merged) => onChange(withMerged(work, merged)),
    backend: useBackend(work.backend),
    setBackend: (backend: string) => onChange({ ...work, backend }),
  };

  function finish(answer: Saved) {
    setSaved(answer);
    // A proposal may have to be pushed again, or changed after its review.
    if (!answer.branch) onSaved();
  }

  const steps = [
    { name: "columns", label: `Columns (${count(draft.columns.length)})`, icon: Columns3, body: <Columns /> },
    { name: "rules", label: `Rules (${count(draft.checks.length)})`, icon: ListChecks, body: <Rules /> },
    { name: "slas", label: `SLAs (${count(draft.sla.length)})`, icon: Timer, body: <Slas /> },
    { name: "review", label: "Review", icon: FileCheck, body: <Review onSaved={finish} /> },
  ];
  const step = steps.find(({ name }) => name === url.get("step")) ?? steps[0];

  if (saved) return <SavedNotice draft={draft} saved={saved} onBack={() => setSaved(undefined)} />;
  return (
    <EditingContext value={editing}>
      <PageHeader
        title={draft.id || "New contract"}
        badge={<Badge size="md">Draft of v{draft.version}</Badge>}
        hint={work.origin}
      >
        {onStartOver && <StartOver onConfirm={onStartOver} />}
        {step?.name !== "review" && (
          <LinkButton to={url.to({ step: "review" })} variant="solid">
            Review and save
          </LinkButton>
        )}
      </PageHeader>
      {work.skipped?.length ? <SkippedTests tests={work.skipped} /> : null}
      {work.notes?.length ? (
        <Notice status="warning" title="Notes on the profile">
          {work.notes.join("\n")}
        </Notice>
      ) : null}
      {work.merged && <MergeNotice merged={work.merged} />}
      <Basics />
      <TabLinks
        label="Draft"
        tabs={steps.map((each) => ({ ...each, to: url.to({ step: each.name }), current: each === step }))}
      />
      {step?.body}
    </EditingContext>
  );
}
