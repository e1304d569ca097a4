import { useEffect } from "react";
import { useNavigate } from "react-router";

import { paths } from "./paths";

/** Airflow's window, if the dashboard is in one of its frames. The two always have one origin. */
export const airflowWindow = window.frameElement?.ownerDocument.defaultView ?? undefined;

/** Moves Airflow to one of its own pages, as its Back button would. A plain link would load it inside the frame. */
export function showInAirflow(url: string) {
  airflowWindow?.history.pushState(null, "", url);
  airflowWindow?.dispatchEvent(new PopStateEvent("popstate"));
}

/** At a click on the dashboard's entry in its sidebar, Airflow leaves an open frame where it is. */
export function useSidebarLeadsHome() {
  const navigate = useNavigate();
  useEffect(() => {
    const listening = new AbortController();
    const onClick = ({ target, defaultPrevented }: MouseEvent) => {
      // Airflow's router takes only the clicks that stay in this tab.
      const isEntry = defaultPrevented && (target as Element).closest('a[href$="/plugin/dq"]');
      if (isEntry) void navigate(paths.overview, { replace: true });
    };
    airflowWindow?.document.addEventListener("click", onClick, { signal: listening.signal });
    addEventListener("pagehide", () => listening.abort(), { signal: listening.signal });
    return () => listening.abort();
  }, [navigate]);
}
