import { List, Stack, Text } from "@chakra-ui/react";

import { Changes } from "../../components/Changes";
import { Notice } from "../../components/Notice";
import { count } from "../../lib/format";
import type { Work } from "./work";

export function MergeNotice({ merged: { into, conflicts, theirs } }: { merged: NonNullable<Work["merged"]> }) {
  return (
    <Notice status={conflicts.length ? "warning" : "info"} title={`This draft now builds on ${into}`}>
      <Stack>
        {!theirs && <Text>All that it has is kept, and what it lacked is added.</Text>}
        {conflicts.length > 0 && (
          <>
            <Text fontWeight="semibold">Where the two differ ({count(conflicts.length)})</Text>
            <List.Root aria-label="Where the two differ" tabIndex={0} maxH="56" overflowY="auto" ps="5">
              {conflicts.map((conflict, index) => (
                <List.Item key={index}>{conflict}</List.Item>
              ))}
            </List.Root>
          </>
        )}
        {theirs && (
          <>
            <Text fontWeight="semibold">Their changes ({count(theirs.changes.length)})</Text>
            <Stack tabIndex={0} maxH="56" overflowY="auto">
              <Changes diff={theirs} label="Their changes" />
            </Stack>
          </>
        )}
      </Stack>
    </Notice>
  );
}
