import { useMutation, useQuery } from "@tanstack/react-query";
import { useDebounce } from "use-debounce";

import { answer, api, exactAnswer } from "./client";
import type { Draft, DraftCheck, Profile } from "./types";

/** Each of these calls reaches the warehouse, so a glance at another window does not repeat it. */
const SPARING = { staleTime: 60_000, refetchOnWindowFocus: false, retryOnMount: false };

export function useBackends() {
  return useQuery({ queryKey: ["backends"], queryFn: () => answer(api.GET("/api/backends")), ...SPARING });
}

export function useTables(backend: string) {
  return useQuery({
    queryKey: ["tables", backend],
    queryFn: () => answer(api.GET("/api/tables", { params: { query: { backend } } })),
    enabled: Boolean(backend),
    ...SPARING,
  });
}

export function useCoverage(backend: string, pattern: string) {
  return useQuery({
    queryKey: ["coverage", backend, pattern],
    queryFn: () => answer(api.GET("/api/coverage", { params: { query: { backend, pattern } } })),
    enabled: Boolean(backend),
    refetchOnWindowFocus: false,
  });
}

export function useColumns(backend: string, typed: string) {
  const [dataset] = useDebounce(typed, 400);
  return useQuery({
    queryKey: ["columns", backend, dataset],
    queryFn: () => answer(api.GET("/api/columns", { params: { query: { backend, dataset } } })),
    enabled: Boolean(backend && dataset),
    ...SPARING,
  });
}

export const fetchProfile = (query: { backend: string; dataset: string }) =>
  exactAnswer<Profile>(api.GET("/api/profile", { params: { query: { ...query, lasting: true } }, parseAs: "text" }));

export function usePreview(backend: string, draft: Draft) {
  return useMutation({
    mutationFn: ({ rule, column, severity, params }: DraftCheck) =>
      answer(
        api.POST("/api/preview", {
          body: {
            backend,
            draft,
            dataset: draft.dataset ?? "",
            rule,
            column,
            params: { ...params, severity: severity ?? undefined },
          },
        }),
      ),
  });
}
