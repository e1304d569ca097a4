import { fetchDraft, mergeDraft } from "../../api/contracts";
import { fetchLastBackend } from "../../api/history";
import { fetchProfile } from "../../api/warehouse";
import { plural } from "../../lib/format";
import { BLANK, kept, newestVersion, withMerged, type Work } from "./work";

/** What the address says to start from. With none of them, the draft is blank. */
export interface Origin {
  from: string;
  table: string;
  backend: string;
  dbt: string;
}

export const nameOf = ({ from, table, backend, dbt }: Origin) => JSON.stringify([from, table, backend, dbt]);

/** An upload cannot be fetched again, so it is kept apart from the edits that follow. */
export const uploadName = (dbt: string) => `upload:${dbt}`;

async function fromProfile(backend: string, dataset: string): Promise<Work> {
  const { columns, checks, row_count, sampled, extra, notes } = await fetchProfile({ backend, dataset });
  if (!columns.length) throw new Error(`${backend} has no table ${dataset}. Go back and pick one from the list.`);
  const id = (dataset.split(".").at(-1) ?? "").replace(/[^\w-]+/g, "_");
  return {
    draft: { ...BLANK, id, dataset, columns, checks, extra },
    backend,
    notes,
    origin: `Suggested from ${sampled ? "a sample of " : ""}the ${plural(row_count, "row")} of ${dataset}`,
  };
}

async function fromVersion(ref: string): Promise<Work> {
  const draft = await fetchDraft(ref);
  // Only a convenience: the editor works without the store.
  const backend = await fetchLastBackend(draft.id).catch(() => undefined);
  const version = (newestVersion(draft.id, [draft.follows ?? ref]) ?? 0) + 1;
  return { draft: { ...draft, version }, backend, origin: `Started from ${ref}` };
}

function fromUpload(dbt: string): Work {
  const uploaded = kept.get(uploadName(dbt));
  if (!uploaded) throw new Error("The dbt file was read in another tab. Open the Editor and import it again.");
  return uploaded;
}

export async function startWork({ from, table, backend, dbt }: Origin): Promise<Work> {
  if (from) return fromVersion(from);
  if (!table && !dbt) return { draft: BLANK, origin: "Started blank" };
  const suggested = table ? await fromProfile(backend, table) : fromUpload(dbt);
  return withMerged(suggested, await mergeDraft(suggested.draft, true));
}
