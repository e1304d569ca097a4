import { dataMoment } from "./format";
import type { Status } from "./states";

interface RunPoint {
  status: Status;
  partial: boolean;
}

export interface DatedRun extends RunPoint {
  data_time: string;
  map_index: number;
}

/** What tells a run from its neighbours: the time that its data is for, its map index, and whether it was partial. */
export function runLabel({ data_time, map_index, partial }: DatedRun): string {
  return [dataMoment(data_time), map_index >= 0 && `index ${map_index}`, partial && "partial"]
    .filter(Boolean)
    .join(" · ");
}

/** Leaves out passes of a few selected checks, such as a gate's. After a failed run, one would read as a recovery. */
export function telling<T extends RunPoint>(runs: T[]): T[] {
  return runs.every((run) => run.partial) ? runs : runs.filter((run) => !run.partial || run.status !== "pass");
}

/** The newest run of all the checks, or failing that the newest. */
export const latestWhole = <T extends RunPoint>(runs: T[]) => runs.findLast((run) => !run.partial) ?? runs.at(-1);
