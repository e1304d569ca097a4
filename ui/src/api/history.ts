import { useQuery } from "@tanstack/react-query";

import { answer, api, exactAnswer } from "./client";
import type { Run } from "./types";

/** A page that is left open must not keep showing an outdated pass. */
const LIVE = { refetchInterval: 30_000 };

/** The API's maximum. The grid is searched and paged here. */
const ALL_CHECKS = 30_000;

/** Twice what the charts draw, since a DAG with a gate makes two runs each time. */
const TREND_RUNS = 120;

export function useOverview() {
  return useQuery({
    queryKey: ["overview"],
    queryFn: () => answer(api.GET("/api/overview", { params: { query: { all: true } } })),
    ...LIVE,
  });
}

const fetchRun = (report_id: string) =>
  exactAnswer<Run>(api.GET("/api/runs/{report_id}", { params: { path: { report_id } }, parseAs: "text" }));

export function useRun(id: string) {
  return useQuery({ queryKey: ["run", id], queryFn: () => fetchRun(id) });
}

/** Where the contract's table was when it last ran. */
export async function fetchLastBackend(contract: string) {
  const [run] = await answer(api.GET("/api/trends", { params: { query: { contract, limit: 1 } } }));
  return run && (await fetchRun(run.report_id)).table?.backend;
}

export function useGrid(contract: string, limit: number) {
  return useQuery({
    queryKey: ["grid", contract, limit],
    queryFn: () => answer(api.GET("/api/grid", { params: { query: { contract, limit, checks: ALL_CHECKS } } })),
    ...LIVE,
  });
}

export function useTrend(contract: string) {
  return useQuery({
    queryKey: ["trend", contract],
    queryFn: () => answer(api.GET("/api/trends", { params: { query: { contract, limit: TREND_RUNS } } })),
    ...LIVE,
  });
}

export function useCheckHistory(contract: string, check: string) {
  return useQuery({
    queryKey: ["check", contract, check],
    queryFn: () => answer(api.GET("/api/checks/history", { params: { query: { contract, check } } })),
  });
}
