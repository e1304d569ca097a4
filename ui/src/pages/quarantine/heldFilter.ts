import type { HeldFilter } from "../../api/quarantine";
import type { HeldGroup, HeldState } from "../../api/types";

export const HELD_STATES: HeldState[] = ["open", "resolved", "released", "discarded", "superseded"];

/** The state that the address names: open rows unless it says otherwise, and no state for `all`. */
export function stateIn(text: string): HeldState | undefined {
  return text === "all" ? undefined : (HELD_STATES.find((state) => state === text) ?? "open");
}

/** Rows of one contract, dataset and table are shown and acted on together. */
export const sourceOf = ({ contract_id, dataset, table }: HeldGroup) => ({
  contract: contract_id ?? undefined,
  dataset,
  table,
});

export function groupsMatching(groups: HeldGroup[], filter: HeldFilter): HeldGroup[] {
  const { contract, dataset, table, check, state } = filter;
  return groups.filter(
    (group) =>
      (!contract || group.contract_id === contract) &&
      (!dataset || group.dataset === dataset) &&
      (!table || group.table === table) &&
      (!check || group.check_name === check) &&
      (!state || group.state === state),
  );
}

/** How many rows match. One that broke several checks counts once. */
export const countRows = (groups: HeldGroup[], filter: HeldFilter) =>
  groupsMatching(groups, filter).reduce((sum, group) => sum + (filter.check ? group.total : group.rows), 0);

/** How many of them can be listed: of a frame or a file, only the store's samples. */
export const countKept = (groups: HeldGroup[], filter: HeldFilter) =>
  groupsMatching(groups, filter).reduce((sum, group) => sum + (filter.check ? group.stored : group.rows_stored), 0);

/** The address's parameters for a source. `contract` is taken: it narrows the whole page. */
export const addressOf = ({ contract, dataset, table }: HeldFilter) => ({
  of: contract ?? null,
  dataset: dataset ?? null,
  table: table ?? null,
});

export const tableName = ({ quarantine_table: table }: HeldGroup) =>
  table && [table.schema, table.name].filter(Boolean).join(".");
