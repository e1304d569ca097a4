import { Button, Text } from "@chakra-ui/react";
import { use, useState } from "react";

import type { HeldFilter } from "../../api/quarantine";
import { count, plural } from "../../lib/format";
import { type Action, DISCARD, type Done, RELEASE, RESOLVE } from "./actions";
import { ConfirmAction } from "./ConfirmAction";
import { SelectionContext } from "./selection";

interface Props {
  filter: HeldFilter;
  total: number;
  onDone: (done: Done) => void;
}

export function BulkActions({ filter: { state, ...matching }, total, onDone }: Props) {
  const { waiting, selection, select } = use(SelectionContext);
  const [asked, setAsked] = useState<Action>();
  const all = selection === "all";
  const waitingState = state === "open" || state === "resolved" ? state : undefined;
  const size = all ? total : selection.length;
  // Rows that were never in a quarantine table have nowhere to be released from.
  const actions = [
    ...(state === "resolved" ? [] : [RESOLVE]),
    ...(waiting.some((row) => row.releasable) ? [RELEASE] : []),
    DISCARD,
  ];
  return (
    <>
      {actions.map((action) => (
        <Button
          key={action.verb}
          variant="outline"
          colorPalette={action.palette}
          disabled={!size}
          onClick={() => setAsked(action)}
        >
          <action.icon /> {action.verb}
        </Button>
      ))}
      <Text color="fg.muted" aria-live="polite" ml="1">
        {size ? `${plural(size, "row")} selected` : "Select rows to act on them"}
      </Text>
      {waitingState && (
        <Button variant="plain" color="fg.link" px="1" onClick={() => select(all ? [] : "all")}>
          {all ? "Select none" : `Select all ${count(total)}`}
        </Button>
      )}
      {asked && (
        <ConfirmAction
          action={asked}
          size={size}
          selection={
            all ? { ...matching, state: waitingState, total } : { ids: selection.map((row) => row.quarantine_id) }
          }
          onClose={() => setAsked(undefined)}
          onDone={onDone}
        />
      )}
    </>
  );
}
