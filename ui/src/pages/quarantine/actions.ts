import { Check, type LucideIcon, Send, Trash } from "lucide-react";

import { discardRows, releaseRows, resolveRows } from "../../api/quarantine";
import type { HeldSelection } from "../../api/types";
import { count, plural } from "../../lib/format";

export interface Done {
  status: "success" | "warning";
  message: string;
}

export interface Action {
  verb: string;
  icon: LucideIcon;
  palette: string;
  effect: string;
  run: (selection: HeldSelection, user: string) => Promise<Done>;
}

export const RESOLVE: Action = {
  verb: "Resolve",
  icon: Check,
  palette: "brand",
  effect: "They are marked as dealt with. Nothing changes in the warehouse.",
  async run(selection, user) {
    return { status: "success", message: `Resolved ${plural((await resolveRows(selection, user)).resolved, "row")}.` };
  },
};

export const RELEASE: Action = {
  verb: "Release",
  icon: Send,
  palette: "brand",
  effect:
    "They are checked again as they now stand in the quarantine table. Those that pass are published, and the rest stay held.",
  async run(selection) {
    const { released, still_failing } = await releaseRows(selection);
    const message = `Released ${plural(released, "row")}.`;
    if (!still_failing) return { status: "success", message };
    return {
      status: "warning",
      message: `${message} Still failing: ${count(still_failing)}. Fix them in the quarantine table, then release again.`,
    };
  },
};

export const DISCARD: Action = {
  verb: "Discard",
  icon: Trash,
  palette: "fail",
  effect: "They will never be published. This cannot be undone.",
  async run(selection) {
    return { status: "success", message: `Discarded ${plural((await discardRows(selection)).discarded, "row")}.` };
  },
};
