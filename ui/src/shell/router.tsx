import { createBrowserRouter } from "react-router";

import { Loading } from "../components/Loaded";
import { APP_ROOT } from "../lib/place";
import { DagRunPage } from "../pages/airflow/DagRunPage";
import { ContractLayout } from "../pages/contract/ContractLayout";
import { OverviewPage } from "../pages/overview/OverviewPage";
import { RunPage } from "../pages/run/RunPage";
import { Crashed, NotFound } from "./DeadEnds";
import { Shell } from "./Shell";

// The way from an alert to the bad rows is in the first bundle; charts and the editor are fetched when opened.
const history = async () => (await import("../pages/history/HistoryPage")).HistoryPage;
const versions = async () => (await import("../pages/versions/VersionsPage")).VersionsPage;
const incidents = async () => (await import("../pages/incidents/IncidentsPage")).IncidentsPage;
const quarantine = async () => (await import("../pages/quarantine/QuarantinePage")).QuarantinePage;
const coverage = async () => (await import("../pages/coverage/CoveragePage")).CoveragePage;
const writersOnly = async () => (await import("../pages/editor/WritersOnly")).WritersOnly;
const start = async () => (await import("../pages/editor/start/StartPage")).StartPage;
const draft = async () => (await import("../pages/editor/DraftPage")).DraftPage;

const pages = [
  { index: true, Component: OverviewPage },
  {
    path: "contracts/:contractId",
    Component: ContractLayout,
    children: [
      { index: true, lazy: { Component: history } },
      { path: "runs/:reportId", Component: RunPage },
      { path: "versions", lazy: { Component: versions } },
    ],
  },
  { path: "dags/:dagId/runs/:runId", Component: DagRunPage },
  { path: "dags/:dagId/runs/:runId/tasks/:taskId/:mapIndex?", Component: DagRunPage },
  { path: "incidents", lazy: { Component: incidents } },
  { path: "quarantine", lazy: { Component: quarantine } },
  { path: "coverage", lazy: { Component: coverage } },
  {
    path: "editor",
    lazy: { Component: writersOnly },
    children: [
      { index: true, lazy: { Component: start } },
      { path: "draft", lazy: { Component: draft } },
    ],
  },
  { path: "*", Component: NotFound },
];

export function createRouter() {
  const whileLoading = <Loading what="the page" />;
  return createBrowserRouter(
    [
      {
        Component: Shell,
        children: [{ ErrorBoundary: Crashed, hydrateFallbackElement: whileLoading, children: pages }],
      },
    ],
    { basename: APP_ROOT.pathname },
  );
}
