import { Flex, Spacer, Text } from "@chakra-ui/react";
import { PackageCheck } from "lucide-react";
import { useState } from "react";

import { useMe } from "../../api/me";
import { type HeldFilter, useHeldRows } from "../../api/quarantine";
import type { HeldGroup, HeldRow } from "../../api/types";
import { LinkButton } from "../../components/AppLink";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { Pager } from "../../components/Pager";
import { plural } from "../../lib/format";
import { usePage } from "../../lib/usePage";
import { useUrlState } from "../../lib/useUrlState";
import { type Action, type Done, RELEASE } from "./actions";
import { BulkActions } from "./BulkActions";
import { ConfirmAction } from "./ConfirmAction";
import { EditDialog } from "./EditDialog";
import { ExportButton } from "./ExportButton";
import { addressOf } from "./heldFilter";
import { HeldTable } from "./HeldTable";
import { type Chosen, isSelected, isWaiting, NONE, SelectionContext } from "./selection";
import { Whereabouts } from "./Whereabouts";

interface Props {
  filter: HeldFilter;
  /** How many rows match, and how many of them can be listed. */
  total: number;
  kept: number;
  source?: HeldGroup;
}

export function HeldRows({ filter, total, kept, source }: Props) {
  const url = useUrlState();
  const page = usePage(50, kept);
  const { can_write } = useMe();
  const [selection, select] = useState(NONE);
  const [asked, setAsked] = useState<{ action: Action; chosen: Chosen }>();
  const [editing, setEditing] = useState<{ row: HeldRow; chosen: Chosen }>();
  const [done, setDone] = useState<Done>();
  const edit = (row: HeldRow) => setEditing({ row, chosen: { size: 1, selection: { ids: [row.quarantine_id] } } });

  // An edit takes the rows that now break only other checks out of a check's list.
  function stillChosen({ selection, size }: Chosen): Chosen {
    if (!selection.check) return { selection, size };
    return { selection: { ...selection, total }, size: total - (selection.except_ids?.length ?? 0) };
  }

  function ask(action: Action, chosen: Chosen) {
    setEditing(undefined);
    setAsked({ action, chosen });
  }

  function finish(outcome: Done) {
    setAsked(undefined);
    setDone(outcome);
    select(NONE);
    // Names the source, or the page would move on to another once this one has no open rows.
    url.set(addressOf(filter), { replace: true });
  }

  return (
    <>
      {done && <Notice status={done.status}>{done.message}</Notice>}
      <Loaded query={useHeldRows(filter, page.offset, page.size)} what="the rows">
        {(listed) => {
          const { items } = listed;
          const waiting = items.filter(isWaiting);
          const selectable = can_write && waiting.length > 0;
          const example = waiting.find((row) => isSelected(selection, row)) ?? waiting[0];
          if (!total && !listed.total) {
            return (
              <Empty
                icon={PackageCheck}
                title={`No ${filter.state ?? "held"} rows here`}
                action={filter.state && <LinkButton to={url.to({ state: "all" })}>Show rows in every state</LinkButton>}
              >
                Pick another dataset, check or state.
              </Empty>
            );
          }
          return (
            <SelectionContext value={{ waiting, selection, select, edit }}>
              {source && <Whereabouts source={source} page={listed} total={total} />}
              <Flex gap="2" align="center" wrap="wrap">
                {can_write && (selectable || filter.state === "open" || filter.state === "resolved") ? (
                  <BulkActions
                    filter={filter}
                    total={total}
                    releasable={waiting.some((row) => row.releasable)}
                    forcible={waiting.some((row) => row.failed_checks.includes(`${row.dataset}.newerWork`))}
                    onAsk={ask}
                    onEdit={(chosen) => example && setEditing({ row: example, chosen })}
                  />
                ) : (
                  <Text color="fg.muted">{plural(total, "row")}</Text>
                )}
                <Spacer />
                {/* The key takes an export's error off the screen once the rows have changed. */}
                <ExportButton key={listed.unreachable.length + (done?.message ?? "")} filter={filter} />
              </Flex>
              {selectable && (
                <Text color="fg.muted" textStyle="xs">
                  Release publishes the rows that now pass. Resolve only marks rows as seen to. Discard gives them up.
                </Text>
              )}
              <div>
                {items.length > 0 && <HeldTable rows={items} selectable={selectable} showCheck={!filter.check} />}
                <Pager page={page} total={listed.total} />
              </div>
            </SelectionContext>
          );
        }}
      </Loaded>
      {asked && <ConfirmAction {...asked} onClose={() => setAsked(undefined)} onDone={finish} />}
      {editing && (
        <EditDialog
          row={editing.row}
          chosen={stillChosen(editing.chosen)}
          onClose={() => setEditing(undefined)}
          onRelease={() => ask(RELEASE, stillChosen(editing.chosen))}
        />
      )}
    </>
  );
}
