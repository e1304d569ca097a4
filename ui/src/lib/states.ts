import { Check, CircleDashed, Clock, FileX, History, type LucideIcon, TriangleAlert, X, Zap } from "lucide-react";

interface Look {
  label: string;
  palette: string;
  icon: LucideIcon;
}

/** How each state looks, worst first. Each has its own word and shape, and only `pass` is green. */
export const STATES = {
  fail: { label: "Failed", palette: "fail", icon: X },
  error: { label: "Error", palette: "error", icon: Zap },
  broken: { label: "Broken file", palette: "error", icon: FileX },
  overdue: { label: "Overdue", palette: "overdue", icon: Clock },
  stale: { label: "Stale", palette: "overdue", icon: History },
  warn: { label: "Warning", palette: "warn", icon: TriangleAlert },
  never_run: { label: "Never run", palette: "idle", icon: CircleDashed },
  pass: { label: "Passed", palette: "pass", icon: Check },
} satisfies Record<string, Look>;

export type State = keyof typeof STATES;

/** The verdicts that a check can have, worst first. */
export const STATUSES = ["fail", "error", "warn", "pass"] as const;
export type Status = (typeof STATUSES)[number];
export type Counts = Record<Status, number>;

export const stateRank = (state: State) => Object.keys(STATES).indexOf(state);

export function countStatuses(statuses: (Status | null | undefined)[]): Counts {
  const counts = { fail: 0, error: 0, warn: 0, pass: 0 };
  for (const status of statuses) if (status) counts[status] += 1;
  return counts;
}

export const colourOf = (state: State, shade = "mark") => `var(--chakra-colors-${STATES[state].palette}-${shade})`;
