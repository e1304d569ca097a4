import { IconButton } from "@chakra-ui/react";
import { Pencil } from "lucide-react";
import { use } from "react";

import type { HeldRow } from "../../api/types";
import { Tick } from "../../components/Tick";
import { isSelected, isWaiting, type Selection, SelectionContext } from "./selection";

function withRows({ all, ids }: Selection, rows: HeldRow[], ticked: boolean): Selection {
  const changed = rows.map((row) => row.quarantine_id);
  const others = ids.filter((id) => !changed.includes(id));
  return { all, ids: ticked === all ? others : [...others, ...changed] };
}

export function PageTick() {
  const { waiting, selection, select } = use(SelectionContext);
  const ticked = waiting.filter((row) => isSelected(selection, row)).length;
  return (
    <Tick
      label="Select the rows on this page"
      checked={ticked > 0 && (ticked === waiting.length || "indeterminate")}
      onChange={(to) => select(withRows(selection, waiting, to))}
    />
  );
}

export function RowTick({ row }: { row: HeldRow }) {
  const { selection, select } = use(SelectionContext);
  if (!isWaiting(row)) return null;
  return (
    <Tick
      label={`Select held row ${row.quarantine_id}`}
      checked={isSelected(selection, row)}
      onChange={(to) => select(withRows(selection, [row], to))}
    />
  );
}

export function EditButton({ row }: { row: HeldRow }) {
  const { edit } = use(SelectionContext);
  if (!row.releasable) return null;
  return (
    <IconButton
      aria-label={`Edit held row ${row.quarantine_id}`}
      variant="ghost"
      size="2xs"
      ml="2"
      onClick={() => edit(row)}
    >
      <Pencil />
    </IconButton>
  );
}
