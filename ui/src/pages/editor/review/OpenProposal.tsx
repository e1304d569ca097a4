import { Button, Stack, Text } from "@chakra-ui/react";

import { useProposals } from "../../../api/contracts";
import { useMe } from "../../../api/me";
import { Changes } from "../../../components/Changes";
import { Notice } from "../../../components/Notice";
import { When } from "../../../components/When";
import { useEditing } from "../editing";

interface Props {
  isBusy: boolean;
  /** Gets the YAML of the proposal that was shown. */
  onReplace: (yaml: string) => void;
}

/** The proposal that holds the draft's version, if there is one. Its author may put the draft in its place. */
export function OpenProposal({ isBusy, onReplace }: Props) {
  const { draft } = useEditing();
  const { name } = useMe();
  const proposal = useProposals(draft.id).data?.find(({ version }) => version === draft.version);
  if (!proposal) return null;
  const { branch, diff, proposed_at, proposed_by, yaml } = proposal;
  return (
    <Notice status="warning" title={`A v${draft.version} awaits review already`}>
      <Stack align="start">
        <Text>
          Proposed <When at={proposed_at} /> {proposed_by && `by ${proposed_by}`} on {branch}.
        </Text>
        {diff && <Changes diff={diff} label="Proposed changes" />}
        {proposed_by === name && (
          <>
            <Text>If you replace it, the changes that this draft lacks are dropped.</Text>
            <Button disabled={isBusy} onClick={() => onReplace(yaml)}>
              Replace the proposal
            </Button>
          </>
        )}
      </Stack>
    </Notice>
  );
}
