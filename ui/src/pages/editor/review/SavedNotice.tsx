import { Button } from "@chakra-ui/react";

import type { Draft, Saved } from "../../../api/types";
import { LinkButton } from "../../../components/AppLink";
import { CodeText } from "../../../components/CodeText";
import { Notice } from "../../../components/Notice";
import { PageHeader } from "../../../components/PageHeader";
import { paths } from "../../../lib/paths";

interface Props {
  draft: Draft;
  saved: Saved;
  onBack: () => void;
}

export function SavedNotice({ draft, saved, onBack }: Props) {
  const ref = `${draft.id}@v${draft.version}`;
  return (
    <>
      <PageHeader title={draft.id} />
      {saved.push_error ? (
        <Notice
          status="error"
          title={`The branch ${saved.branch} was not pushed`}
          action={<Button onClick={onBack}>Back to the draft</Button>}
        >
          {saved.push_error}
        </Notice>
      ) : saved.branch ? (
        <Notice
          status="success"
          title={`Proposed ${ref}`}
          action={
            <Button variant="outline" onClick={onBack}>
              Back to the draft
            </Button>
          }
        >
          Open a pull request for the branch {saved.branch}. The version can be used once that is merged.
        </Notice>
      ) : (
        <Notice
          status="success"
          title={`Saved ${ref}`}
          action={<LinkButton to={paths.versions(draft.id)}>See its versions</LinkButton>}
        >
          It is in {saved.saved}.
        </Notice>
      )}
      {saved.note && <Notice status="warning">{saved.note}</Notice>}
      <CodeText title={ref} language="YAML" text={saved.yaml} />
    </>
  );
}
