import { Badge, HStack, Stack, Text } from "@chakra-ui/react";
import { TriangleAlert } from "lucide-react";

import type { Diff } from "../api/types";

export function BreakingBadge() {
  return (
    <Badge colorPalette="fail">
      <TriangleAlert size={12} aria-hidden /> Breaking
    </Badge>
  );
}

/** A classified diff, with what breaks first. */
export function Changes({ diff, label = "Changes" }: { diff: Diff; label?: string }) {
  if (!diff.changes.length) return <Text color="fg.muted">No changes to what is checked.</Text>;
  return (
    <Stack as="ul" aria-label={label}>
      {diff.changes
        .toSorted((a, b) => Number(b.breaking) - Number(a.breaking))
        .map(({ breaking, message }, index) => (
          <HStack
            as="li"
            key={index}
            align="start"
            css={{ "& > span": { flex: "none", w: "24", justifyContent: "center" } }}
          >
            {breaking ? <BreakingBadge /> : <Badge colorPalette="idle">Not breaking</Badge>}
            <Text overflowWrap="anywhere">{message}</Text>
          </HStack>
        ))}
    </Stack>
  );
}
