import { Button, Text } from "@chakra-ui/react";
import { Pencil } from "lucide-react";
import { use } from "react";

import type { HeldFilter } from "../../api/quarantine";
import { count, plural } from "../../lib/format";
import { type Action, DISCARD, RELEASE, RELEASE_ANYWAY, RESOLVE } from "./actions";
import { type Chosen, NONE, SelectionContext } from "./selection";

interface Props {
  filter: HeldFilter;
  total: number;
  /** Rows that were never kept out of a table have nowhere to be released into. */
  releasable: boolean;
  /** Whether a release has left rows held because they may undo newer work. */
  forcible: boolean;
  onAsk: (action: Action, chosen: Chosen) => void;
  onEdit: (chosen: Chosen) => void;
}

export function BulkActions({ filter: { state, ...matching }, total, releasable, forcible, onAsk, onEdit }: Props) {
  const { selection, select } = use(SelectionContext);
  const { all, ids } = selection;
  const waitingState = state === "open" || state === "resolved" ? state : undefined;
  const size = all ? total - ids.length : ids.length;
  const chosen = { size, selection: all ? { ...matching, state: waitingState, total, except_ids: ids } : { ids } };
  const actions = [
    ...(releasable ? [RELEASE] : []),
    ...(forcible ? [RELEASE_ANYWAY] : []),
    ...(state === "resolved" ? [] : [RESOLVE]),
    DISCARD,
  ];
  return (
    <>
      {releasable && (
        <Button variant="outline" disabled={!size} onClick={() => onEdit(chosen)}>
          <Pencil /> Edit
        </Button>
      )}
      {actions.map((action) => (
        <Button
          key={action.verb}
          variant="outline"
          colorPalette={action.palette}
          disabled={!size}
          onClick={() => onAsk(action, chosen)}
        >
          <action.icon /> {action.verb}
        </Button>
      ))}
      <Text color="fg.muted" aria-live="polite" ml="1">
        {size ? `${plural(size, "row")} selected` : "Select rows to act on them"}
      </Text>
      {waitingState && (
        <Button variant="plain" color="fg.link" px="1" onClick={() => select(all ? NONE : { all: true, ids: [] })}>
          {all ? "Select none" : `Select all ${count(total)}`}
        </Button>
      )}
    </>
  );
}
