import { createContext } from "react";

import type { HeldRow, HeldSelection } from "../../api/types";

/** The ticked rows; or with `all`, every row that the filter matches except these. */
export interface Selection {
  all: boolean;
  ids: number[];
}

export const NONE: Selection = { all: false, ids: [] };

/** What an action is asked to work on, and how many rows that is. */
export interface Chosen {
  selection: HeldSelection;
  size: number;
}

interface Selecting {
  /** The rows on this page that can be ticked. */
  waiting: HeldRow[];
  selection: Selection;
  select: (selection: Selection) => void;
  edit: (row: HeldRow) => void;
}

export const SelectionContext = createContext<Selecting>({ waiting: [], selection: NONE, select() {}, edit() {} });

/** A resolved row is still in the quarantine table, so it can yet be released or discarded. */
export const isWaiting = (row: HeldRow) => row.state === "open" || row.state === "resolved";

export const isSelected = ({ all, ids }: Selection, row: HeldRow) => all !== ids.includes(row.quarantine_id);
