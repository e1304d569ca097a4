import type { Diff, Draft, ImportedDraft, Merged } from "../../api/types";
import { fromJson, toJson } from "../../lib/exactJson";

/** A draft, and what the editor keeps beside it. */
export interface Work {
  draft: Draft;
  /** Where columns are listed and rules are tried. It is no part of the contract. */
  backend?: string;
  /** Where the draft came from, in a sentence. */
  origin: string;
  skipped?: ImportedDraft["skipped_tests"];
  /** What a profile left out, and why. */
  notes?: string[];
  /** What came of merging the draft with the version `into`. */
  merged?: { into: string; conflicts: string[]; theirs: Diff | null };
}

export function withMerged(work: Work, { draft, conflicts, their_changes }: Merged): Work {
  return {
    ...work,
    draft,
    merged: draft.follows ? { into: draft.follows, conflicts, theirs: their_changes } : undefined,
  };
}

const key = (name: string) => `dq-draft:${name}`;

/** Unsaved work stays in the tab through reloads, the back button and signing in again. */
export const kept = {
  get(name: string): Work | undefined {
    const text = sessionStorage.getItem(key(name));
    const work = text ? fromJson<Work>(text) : undefined;
    // An older dashboard may have kept it, with fewer fields.
    return work && { ...work, draft: { ...BLANK, ...work.draft } };
  },
  set: (name: string, work: Work) => sessionStorage.setItem(key(name), toJson(work)),
  drop: (name: string) => sessionStorage.removeItem(key(name)),
};

/** None for a new contract. */
export function newestVersion(id: string, refs: string[]): number | undefined {
  const taken = refs.filter((ref) => ref.startsWith(`${id}@v`)).map((ref) => Number(ref.slice(id.length + 2)));
  return taken.length ? Math.max(...taken) : undefined;
}

export const BLANK: Draft = {
  id: "",
  dataset: "",
  version: 1,
  owner: null,
  columns: [],
  checks: [],
  sla: [],
  extra: {},
  source: null,
  follows: null,
  inherited_columns: [],
  inherited_checks: [],
  variables: {},
};
