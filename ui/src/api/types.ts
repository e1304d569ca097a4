import type { components, paths } from "./schema";

type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;
type Answer<T> = T extends { responses: { 200: infer Ok } } ? Json<Ok> : never;
type Got<P extends keyof paths> = Answer<paths[P]["get"]>;
type Posted<P extends keyof paths> = Answer<paths[P]["post"]>;

export type Me = Got<"/api/me">;
export type ContractOverview = Got<"/api/overview">[number];
export type RunSummary = Got<"/api/trends">[number];
export type Run = Got<"/api/runs/{report_id}">;
export type Result = Run["results"][number];
export type Grid = Got<"/api/grid">;
export type CheckRuns = Got<"/api/checks/runs">;
export type CheckPoint = CheckRuns["items"][number];

export type HeldPage = Got<"/api/quarantine">;
export type HeldRow = HeldPage["items"][number];
export type HeldState = HeldRow["state"];
export type HeldGroup = Got<"/api/quarantine/groups">[number];
export type Edited = Posted<"/api/quarantine/edit">;
export type HeldSelection = components["schemas"]["WaitingRows"];

export type Draft = Required<Got<"/api/contract">>;
export type DraftColumn = Draft["columns"][number];
export type DraftCheck = Draft["checks"][number];
export type DraftSla = Draft["sla"][number];
export type ImportedDraft = Required<Posted<"/api/contracts/import/dbt">>;
export type Profile = Got<"/api/profile">;
export type Coverage = Got<"/api/coverage">;
export type Preview = Posted<"/api/preview">;
export type Rule = Got<"/api/rules">[number];
export type Diff = Got<"/api/contracts/diff">;
export type CheckImpact = NonNullable<Diff["impact"]>[number];
export type Version = Got<"/api/contracts/{id}/versions">[number];
export type Proposal = Got<"/api/contracts/{id}/proposals">[number];
export type Merged = Omit<Posted<"/api/contracts/merge">, "draft"> & { draft: Draft };
export type Saved = Posted<"/api/contracts">;
