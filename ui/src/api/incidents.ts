import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";

import { answer, api } from "./client";
import type { components } from "./schema";

export type Incident = components["schemas"]["StoredIncident"];
export type IncidentEvent = Incident["events"][number];
export type Mute = components["schemas"]["Mute"];

/** Two people may be looking at one incident. */
const LIVE = { refetchInterval: 30_000 };

export function useIncidents(query: { contract?: string; state?: "open"; limit?: number; offset?: number }) {
  return useQuery({
    queryKey: ["incidents", query],
    queryFn: () => answer(api.GET("/api/incidents", { params: { query } })),
    placeholderData: keepPreviousData,
    ...LIVE,
  });
}

export function useMutes(contract?: string) {
  return useQuery({
    queryKey: ["mutes", contract],
    queryFn: () => answer(api.GET("/api/mutes", { params: { query: { contract } } })),
    ...LIVE,
  });
}

export const acknowledge = (incident_id: number, reason: string) =>
  answer(api.POST("/api/incidents/{incident_id}/acknowledge", { params: { path: { incident_id } }, body: { reason } }));
export const mute = (body: components["schemas"]["NewMute"]) => answer(api.POST("/api/mutes", { body }));
export const unmute = ({ contract_id, check_name }: Mute, reason: string) =>
  answer(api.POST("/api/mutes/end", { body: { contract: contract_id, check: check_name, reason } }));
export const approve = (report_id: string, executed_at: string, reason: string) =>
  answer(api.POST("/api/runs/{report_id}/approve", { params: { path: { report_id } }, body: { reason, executed_at } }));

/** Each of these changes shows on several pages, so everything is fetched again. */
export function useChangeWithReason(change: (reason: string) => Promise<unknown>) {
  const queryClient = useQueryClient();
  return useMutation({ mutationFn: change, onSettled: () => void queryClient.invalidateQueries() });
}
