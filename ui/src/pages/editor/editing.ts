import { createContext, use } from "react";

import type { Draft, DraftColumn, Merged } from "../../api/types";
import { useColumns } from "../../api/warehouse";

interface Editing {
  draft: Draft;
  edit: (changes: Partial<Draft>) => void;
  takeMerged: (merged: Merged) => void;
  backend: string;
  setBackend: (backend: string) => void;
}

export const EditingContext = createContext<Editing | null>(null);

export const useEditing = () => use(EditingContext) as Editing;

/** The text with the values that the draft's variables have on the server. */
export const filledIn = (text: string, { variables }: Draft) =>
  text.replace(/\{\{\s*vars\.(\w+)\s*\}\}/g, (written, name: string) => variables[name] ?? written);

/** A column's name in the table, in lower case. */
export function physicalName({ name, extra }: DraftColumn, draft: Draft): string {
  const inherited = draft.inherited_columns.find((each) => each.name === name)?.physical_name;
  return filledIn(
    typeof extra?.physicalName === "string" ? extra.physicalName : (inherited ?? name),
    draft,
  ).toLowerCase();
}

export function useLiveColumns() {
  const { backend, draft } = useEditing();
  return useColumns(backend, filledIn(draft.dataset ?? "", draft));
}

/** The table's columns that neither the draft nor its bases declare. */
export function useUndeclaredColumns() {
  const { draft } = useEditing();
  const { data: live = [] } = useLiveColumns();
  const declared = new Set([...draft.columns, ...draft.inherited_columns].map((each) => physicalName(each, draft)));
  return live.filter(({ name }) => !declared.has(name.toLowerCase()));
}

/** The columns that a rule can be put on: those in the draft, those that only the table has, and their fields. */
export function useColumnNames(): string[] {
  const { draft } = useEditing();
  const { data: live = [] } = useLiveColumns();
  const names = [...draft.columns, ...draft.inherited_columns, ...useUndeclaredColumns()].map(({ name }) => name);
  return [...new Set([...names, ...live.flatMap(({ fields }) => fields)])].filter(Boolean);
}

type Lists = Pick<Draft, "columns" | "checks" | "sla">;

/** One entry of the draft's lists. A change keeps the fields that the editor does not show. */
export function useEntry<K extends keyof Lists>(list: K, index: number) {
  const { draft, edit } = useEditing();
  const entries: Lists[K][number][] = draft[list];
  const entry = entries[index] as Lists[K][number];
  return {
    entry,
    change: (changes: Partial<Lists[K][number]>) => edit({ [list]: entries.with(index, { ...entry, ...changes }) }),
    remove: () => edit({ [list]: entries.toSpliced(index, 1) }),
  };
}
