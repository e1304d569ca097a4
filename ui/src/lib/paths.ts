import { createSearchParams } from "react-router";

type Query = Record<string, string | number | null | undefined>;

function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value == null ? [] : [[name, String(value)]]));
  return given.length ? `${path}?${createSearchParams(Object.fromEntries(given))}` : path;
}

const contract = (id: string) => `/contracts/${encodeURIComponent(id)}`;

/** The address of every view. Alerts link to `run`. */
export const paths = {
  overview: "/",
  history: (id: string, check?: string) => withQuery(contract(id), { check }),
  run: (id: string, run: string, check?: string) =>
    withQuery(`${contract(id)}/runs/${encodeURIComponent(run)}`, { check }),
  versions: (id: string, query?: Query) => withQuery(`${contract(id)}/versions`, query),
  incidents: "/incidents",
  quarantine: (query?: Query) => withQuery("/quarantine", query),
  coverage: "/coverage",
  start: "/editor",
  draft: (query: Query) => withQuery("/editor/draft", query),
};
