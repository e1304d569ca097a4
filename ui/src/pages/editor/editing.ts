import { createContext, use } from "react";

import type { Draft } from "../../api/types";
import { useColumns } from "../../api/warehouse";

interface Editing {
  draft: Draft;
  edit: (changes: Partial<Draft>) => void;
  backend: string;
  setBackend: (backend: string) => void;
}

export const EditingContext = createContext<Editing | null>(null);

export const useEditing = () => use(EditingContext) as Editing;

export function useLiveColumns() {
  const { backend, draft } = useEditing();
  return useColumns(backend, draft.dataset ?? "");
}

/** The columns that a rule can be put on: those in the draft, those that only the table has, and their fields. */
export function useColumnNames(): string[] {
  const { draft } = useEditing();
  const { data: live = [] } = useLiveColumns();
  const names = [...draft.columns, ...live].map(({ name }) => name);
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
