import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { answer, api, exactAnswer } from "./client";
import type { Run } from "./types";

/** A page that is left open must not keep showing an outdated pass. */
const LIVE = { refetchInterval: 30_000 };

/** The API's maximum. The grid is searched and paged here. */
const ALL_CHECKS = 30_000;

/** Twice what the charts draw, since a DAG with a gate makes two runs each time. */
const TREND_RUNS = 120;

/** A server that has stopped answering must not look like one with nothing new to say. */
const PATIENCE_MS = 25_000;

/** Which runs a view lists. They are in the order of their logical dates, so a backfill falls into its place. */
export interface Listing {
  offset?: number;
  partial_passes?: boolean;
}

export function useOverview() {
  return useQuery({
    queryKey: ["overview"],
    queryFn: () =>
      answer(api.GET("/api/overview", { params: { query: { all: true } }, signal: AbortSignal.timeout(PATIENCE_MS) })),
    ...LIVE,
  });
}

const fetchRun = (report_id: string) =>
  exactAnswer<Run>(api.GET("/api/runs/{report_id}", { params: { path: { report_id } }, parseAs: "text" }));

export function useRun(id: string) {
  return useQuery({ queryKey: ["run", id], queryFn: () => fetchRun(id), ...LIVE });
}

/** Where the contract's table was when it last ran. */
export async function fetchLastBackend(contract: string) {
  const [run] = await answer(api.GET("/api/trends", { params: { query: { contract, limit: 1 } } }));
  return run && (await fetchRun(run.report_id)).table?.backend;
}

export function useGrid(contract: string, limit: number, listing: Listing) {
  const query = { contract, limit, checks: ALL_CHECKS, by: "data_time", ...listing } as const;
  return useQuery({
    queryKey: ["grid", query],
    queryFn: () => answer(api.GET("/api/grid", { params: { query } })),
    placeholderData: keepPreviousData,
    ...LIVE,
  });
}

export function useTrend(contract: string, listing: Listing = {}) {
  const query = { contract, limit: TREND_RUNS, by: "data_time", offset: 0, partial_passes: true, ...listing } as const;
  return useQuery({
    queryKey: ["trend", query],
    queryFn: () => answer(api.GET("/api/trends", { params: { query } })),
    ...LIVE,
  });
}

export function useCheckRuns(contract: string, check: string, limit: number, listing: Listing) {
  const query = { contract, check, limit, ...listing };
  return useQuery({
    queryKey: ["check", query],
    queryFn: () => answer(api.GET("/api/checks/runs", { params: { query } })),
    placeholderData: keepPreviousData,
  });
}
