import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useEffect, useRef } from "react";

import { answer, api, exactAnswer } from "./client";
import type { HeldPage, HeldSelection, HeldState } from "./types";

export interface HeldFilter {
  contract?: string;
  dataset?: string;
  check?: string;
  report_id?: string;
  table?: string;
  state?: HeldState;
}

export function useHeldGroups(query: Pick<HeldFilter, "contract" | "report_id">) {
  return useQuery({
    queryKey: ["held-groups", query],
    queryFn: () => answer(api.GET("/api/quarantine/groups", { params: { query } })),
  });
}

export function useHeldRows(filter: HeldFilter, offset: number, limit: number) {
  const query = { ...filter, offset, limit, once: true };
  return useQuery({
    queryKey: ["held-rows", query],
    queryFn: () => exactAnswer<HeldPage>(api.GET("/api/quarantine", { params: { query }, parseAs: "text" })),
    placeholderData: keepPreviousData,
  });
}

export const fetchCsv = (query: HeldFilter) =>
  answer(api.GET("/api/quarantine/export", { params: { query }, parseAs: "blob" }));

/** Only open rows can be resolved, so this route takes no state. */
export const resolveRows = (selection: HeldSelection, resolved_by: string) =>
  answer(api.POST("/api/quarantine/resolve", { body: { ...selection, state: undefined, resolved_by } }));
export const releaseRows = (selection: HeldSelection, force: boolean) =>
  answer(api.POST("/api/quarantine/release", { body: { ...selection, force } }));
export const editRows = (selection: HeldSelection, values: Record<string, string | null>) =>
  answer(api.POST("/api/quarantine/edit", { body: { ...selection, values } }));
export const discardRows = (body: HeldSelection) => answer(api.POST("/api/quarantine/discard", { body }));

/**
 * A change to held rows, after which everything is fetched again. Even one that failed may have moved some. That
 * fetch waits until the dialog is closed: if the rows are gone, it would take the dialog and its error off the page.
 */
export function useHeldChange<T>(change: () => Promise<T>) {
  const queryClient = useQueryClient();
  const failed = useRef(false);
  useEffect(
    () => () => {
      if (failed.current) void queryClient.invalidateQueries();
    },
    [queryClient],
  );
  return useMutation({
    mutationFn: change,
    onSuccess: () => void queryClient.invalidateQueries(),
    onError: () => {
      failed.current = true;
    },
  });
}
