import { Badge } from "@chakra-ui/react";
import { BellOff } from "lucide-react";

import type { Result } from "../../api/types";
import { moment } from "../../lib/format";

/** Says that a check was muted when it ran. */
export function MutedBadge({ result: { muted } }: { result: Result }) {
  if (!muted) return null;
  const title = `By ${muted.by}, until ${moment(muted.until)}: ${muted.reason}`;
  return (
    <Badge colorPalette="idle" variant="outline" rounded="full" px="2" title={title}>
      <BellOff size={12} aria-hidden /> {muted.let_through ? "Failed, and let through" : "Muted"}
    </Badge>
  );
}
