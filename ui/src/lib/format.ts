import { toJson } from "./exactJson";

const numbers = new Intl.NumberFormat("en");
const compactNumbers = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const IN_FULL = { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" } as const;
const moments = new Intl.DateTimeFormat("en", IN_FULL);
const momentsInUtc = new Intl.DateTimeFormat("en", { ...IN_FULL, timeZone: "UTC" });
const shortMoments = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const days = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const daysInUtc = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const relative = new Intl.RelativeTimeFormat("en");

export const count = (value: number) => numbers.format(value);
export const compact = (value: number) => compactNumbers.format(value);
export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const moment = (iso: string) => moments.format(new Date(iso));
export const shortMoment = (iso: string) => shortMoments.format(new Date(iso));

// A daily DAG's logical date. West of Greenwich, the browser's zone would put it on the day before its `ds`.
const isUtcMidnight = (iso: string) => Date.parse(iso) % 86_400_000 === 0;
export const dataDay = (iso: string) => (isUtcMidnight(iso) ? daysInUtc : days).format(new Date(iso));
export const dataMoment = (iso: string) => (isUtcMidnight(iso) ? `${dataDay(iso)}, 00:00 UTC` : shortMoment(iso));
export const logicalDate = (iso: string) => (isUtcMidnight(iso) ? momentsInUtc : moments).format(new Date(iso));

export const duration = (ms: number) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

/** Never rounds to 100% or 0%, so that one failure among thousands still shows. */
export function percent(share: number): string {
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${Number((share * 100).toFixed(1))}%`;
}

export function ago(iso: string): string {
  const minutes = Math.trunc((Date.parse(iso) - Date.now()) / 60_000);
  if (minutes === 0) return "just now";
  if (Math.abs(minutes) < 60) return relative.format(minutes, "minute");
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.trunc(minutes / 60), "hour");
  return relative.format(Math.trunc(minutes / (24 * 60)), "day");
}

/** `mustBeGreaterThan` and `row_count` as "Must be greater than" and "Row count". */
export function sentence(name: string): string {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** What a check saw. A row rule gives a bare count, which beside "> 0" would read as a value. */
export function observed(seen: { observed_value: string | null; rows_failed?: number | null }, rowLevel = false) {
  const { observed_value, rows_failed } = seen;
  return rowLevel && rows_failed != null && observed_value === String(rows_failed)
    ? plural(rows_failed, "bad row")
    : observed_value;
}

/** A check's name without its dataset prefix. */
export const withinDataset = (check: string, dataset: string | null) =>
  check.startsWith(`${dataset}.`) ? check.slice(`${dataset}.`.length) : check;

export const asText = (value: unknown) => (typeof value === "string" ? value : toJson(value));

export function matches(search: string, ...texts: (string | null | undefined)[]): boolean {
  const wanted = search.trim().toLowerCase();
  return texts.some((text) => text?.toLowerCase().includes(wanted));
}
