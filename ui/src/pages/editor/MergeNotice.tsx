import { List, Stack, Text } from "@chakra-ui/react";

import { Changes } from "../../components/Changes";
import { Notice } from "../../components/Notice";
import type { Work } from "./work";

export function MergeNotice({ merged: { into, conflicts, theirs } }: { merged: NonNullable<Work["merged"]> }) {
  return (
    <Notice status={conflicts.length ? "warning" : "info"} title={`This draft now builds on ${into}`}>
      <Stack tabIndex={0} maxH="56" overflowY="auto">
        {theirs ? (
          <Changes diff={theirs} label="Their changes" />
        ) : (
          <Text>All that it has is kept, and what it lacked is added.</Text>
        )}
        {conflicts.length > 0 && (
          <>
            <Text fontWeight="semibold">Where the two differ</Text>
            <List.Root ps="5">
              {conflicts.map((conflict, index) => (
                <List.Item key={index}>{conflict}</List.Item>
              ))}
            </List.Root>
          </>
        )}
      </Stack>
    </Notice>
  );
}
