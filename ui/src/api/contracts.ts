import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useDebounce } from "use-debounce";

import { toJson } from "../lib/exactJson";
import { answer, api, exactAnswer } from "./client";
import type { Draft, ImportedDraft, Merged, Saved } from "./types";

export const fetchDraft = (ref: string) =>
  exactAnswer<Draft>(api.GET("/api/contract", { params: { query: { ref, with_source: true } }, parseAs: "text" }));

export const importDbt = (body: { schema_yml: string; dataset?: string }) =>
  exactAnswer<ImportedDraft>(api.POST("/api/contracts/import/dbt", { body, parseAs: "text" }));

export const draftFromYaml = (yaml: string) =>
  exactAnswer<Draft>(api.POST("/api/contracts/draft", { body: { yaml }, parseAs: "text" }));

export const mergeDraft = (draft: Draft, suggested = false) =>
  exactAnswer<Merged>(api.POST("/api/contracts/merge", { body: { ...draft, suggested }, parseAs: "text" }));

export const fetchRefs = () => answer(api.GET("/api/contracts"));

export function useRefs() {
  return useQuery({ queryKey: ["refs"], queryFn: fetchRefs });
}

export function useVersions(id: string) {
  return useQuery({
    queryKey: ["versions", id],
    queryFn: () => answer(api.GET("/api/contracts/{id}/versions", { params: { path: { id } } })),
  });
}

export function useProposals(id: string) {
  return useQuery({
    queryKey: ["proposals", id],
    queryFn: () => answer(api.GET("/api/contracts/{id}/proposals", { params: { path: { id } } })),
    // They come and go on the remote.
    staleTime: 0,
  });
}

export function useDiff(id: string, from: number, to: number) {
  return useQuery({
    queryKey: ["diff", id, from, to],
    queryFn: () => answer(api.GET("/api/contracts/diff", { params: { query: { id, from, to } } })),
  });
}

export function useYaml(ref: string) {
  return useQuery({
    queryKey: ["yaml", ref],
    queryFn: () => answer(api.GET("/api/contract/yaml", { params: { query: { ref } } })),
  });
}

export function useRules() {
  return useQuery({ queryKey: ["rules"], queryFn: () => answer(api.GET("/api/rules")), staleTime: Infinity });
}

/** With `keepLast`, the answer for the draft before stands until the next one comes. */
export function useRendered(typed: Draft, { enabled = true, keepLast = false } = {}) {
  const [draft] = useDebounce(typed, 400);
  return useQuery({
    queryKey: ["rendered", toJson(draft)],
    queryFn: () => answer(api.POST("/api/contracts/yaml", { body: draft })),
    enabled,
    placeholderData: keepLast ? keepPreviousData : undefined,
  });
}

/** Tries a draft's changes on live data. */
export function useImpact(draft: Draft) {
  return useMutation({
    mutationFn: (backend: string) =>
      answer(api.POST("/api/contracts/yaml", { body: draft, params: { query: { backend } } })),
  });
}

export function useSave(draft: Draft, onSuccess: (saved: Saved) => void) {
  const queryClient = useQueryClient();
  return useMutation({
    mutationFn: (how: { propose: boolean; replaces?: string }) =>
      answer(api.POST("/api/contracts", { body: { ...draft, ...how, strict: true } })),
    onSuccess,
    onSettled: () => void queryClient.invalidateQueries(),
  });
}
