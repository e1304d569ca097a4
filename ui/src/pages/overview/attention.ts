import { Check, CircleDashed, Clock, type LucideIcon, PackageX, TriangleAlert, X, Zap } from "lucide-react";

import type { ContractOverview } from "../../api/types";
import { stateRank, type State } from "../../lib/states";

interface Filter {
  label: string;
  palette: string;
  icon: LucideIcon;
  test: (contract: ContractOverview) => boolean;
}

function inState(...states: State[]) {
  return (contract: ContractOverview) => states.includes(contract.state);
}

/** The overview's filters by status, under their names in the address. */
export const FILTERS: Record<string, Filter> = {
  fail: { label: "Failing", palette: "fail", icon: X, test: inState("fail") },
  error: { label: "In error", palette: "error", icon: Zap, test: inState("error", "broken") },
  overdue: { label: "Overdue or stale", palette: "overdue", icon: Clock, test: inState("overdue", "stale") },
  held: { label: "Holding rows", palette: "overdue", icon: PackageX, test: (contract) => contract.open_held > 0 },
  warn: { label: "Warning", palette: "warn", icon: TriangleAlert, test: inState("warn") },
  never_run: { label: "Never run", palette: "idle", icon: CircleDashed, test: inState("never_run") },
  pass: { label: "Passing", palette: "pass", icon: Check, test: inState("pass") },
};

/** Held rows come after failures, errors and late runs, and before warnings. */
function urgency(contract: ContractOverview): number {
  return Math.min(stateRank(contract.state), contract.open_held ? stateRank("warn") - 0.5 : Infinity);
}

export const needsAttention = (contract: ContractOverview) => urgency(contract) < stateRank("warn");

export function mostUrgentFirst(a: ContractOverview, b: ContractOverview): number {
  return (
    urgency(a) - urgency(b) || Number(b.anomalous) - Number(a.anomalous) || a.contract_id.localeCompare(b.contract_id)
  );
}
