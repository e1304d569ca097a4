import { Badge, Box, HStack, Text, Timeline as Steps } from "@chakra-ui/react";

import type { Proposal } from "../../api/types";
import { LineDiff } from "../../components/LineDiff";
import { When } from "../../components/When";

/** A version that waits on a git branch, as a step of the timeline. */
export function Proposed({ proposal }: { proposal: Proposal }) {
  const { version, branch, proposed_at, proposed_by, diff } = proposal;
  return (
    <Steps.Item>
      <Steps.Connector>
        <Steps.Separator />
        <Steps.Indicator bg="bg" borderWidth="2px" borderColor="border.emphasized" />
      </Steps.Connector>
      <Steps.Content gap="1" minW="0" overflowWrap="anywhere">
        <HStack wrap="wrap" mt="-0.5">
          <Text fontWeight="semibold">Version {version}</Text>
          <Badge colorPalette="brand">Awaits review</Badge>
        </HStack>
        <Text color="fg.muted" textStyle="xs">
          Proposed <When at={proposed_at} /> {proposed_by && `by ${proposed_by}`} on {branch}
        </Text>
        {diff?.lines && (
          <details>
            <Box as="summary" textStyle="xs" cursor="pointer">
              {diff.summary}
            </Box>
            <LineDiff text={diff.lines} />
          </details>
        )}
      </Steps.Content>
    </Steps.Item>
  );
}
