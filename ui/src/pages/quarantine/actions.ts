import { Check, type LucideIcon, Send, Trash, TriangleAlert } from "lucide-react";

import { discardRows, releaseRows, resolveRows } from "../../api/quarantine";
import type { Edited } from "../../api/types";
import { count, plural } from "../../lib/format";
import type { Chosen } from "./selection";

export interface Done {
  status: "success" | "warning";
  message: string;
}

export interface Action {
  verb: string;
  question?: (rows: string) => string;
  icon: LucideIcon;
  palette: string;
  effect: string;
  run: (chosen: Chosen, user: string) => Promise<Done>;
}

function outcome(verb: string, rows: number, gone: number, warnings: string[] = []): Done {
  const notes = gone > 0 ? [...warnings, `Not ${verb.toLowerCase()}, or no longer held: ${count(gone)}.`] : warnings;
  return {
    status: notes.length ? "warning" : "success",
    message: [`${verb} ${plural(rows, "row")}.`, ...notes].join(" "),
  };
}

export const brokenLine = ({ check_name, expected, rows }: Edited["broken_checks"][number]) =>
  `${check_name} (${plural(rows, "row")}): expected ${expected}`;

async function release({ selection, size }: Chosen, force: boolean): Promise<Done> {
  const { released, still_failing, broken_checks, problems } = await releaseRows(selection, force);
  const failing = still_failing ? [`Still failing: ${count(still_failing)}.`] : [];
  const reasons = [...(broken_checks ?? []).map(brokenLine), ...(problems ?? [])].map((reason) => `\n${reason}`);
  return outcome("Released", released, size - released - still_failing, [...failing, ...reasons]);
}

export const RESOLVE: Action = {
  verb: "Resolve",
  icon: Check,
  palette: "brand",
  effect:
    "They are marked as seen to, for example at their source, and no longer count as open. Nothing is published, and they can still be released or discarded.",
  async run({ selection, size }, user) {
    const { resolved } = await resolveRows(selection, user);
    return outcome("Resolved", resolved, size - resolved);
  },
};

export const RELEASE: Action = {
  verb: "Release",
  icon: Send,
  palette: "brand",
  effect:
    "They are checked again as they now stand in the quarantine table. Those that pass are published, and the rest stay held.",
  run: (chosen) => release(chosen, false),
};

export const RELEASE_ANYWAY: Action = {
  verb: "Release anyway",
  question: (rows) => `Release ${rows} anyway?`,
  icon: TriangleAlert,
  palette: "fail",
  effect:
    "Those that pass their checks are published, even if that overwrites newer rows of the table, or adds to a slice that was replaced since. This cannot be undone.",
  run: (chosen) => release(chosen, true),
};

export const DISCARD: Action = {
  verb: "Discard",
  icon: Trash,
  palette: "fail",
  effect: "They will never be published. This cannot be undone.",
  async run({ selection, size }) {
    const { discarded } = await discardRows(selection);
    return outcome("Discarded", discarded, size - discarded);
  },
};
