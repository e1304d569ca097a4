import { useQuery } from "@tanstack/react-query";

import { answer, api } from "./client";

export function useBackground(report_id: string) {
  return useQuery({
    queryKey: ["background", report_id],
    queryFn: () => answer(api.GET("/api/runs/{report_id}/background", { params: { path: { report_id } } })),
  });
}
