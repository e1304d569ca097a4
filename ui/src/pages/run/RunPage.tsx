import { Flex } from "@chakra-ui/react";
import { useParams } from "react-router";

import { useRun } from "../../api/history";
import { Dimensions } from "../../components/Dimensions";
import { Loaded } from "../../components/Loaded";
import { Panel } from "../../components/Panel";
import { RunApproval, RunIncident } from "../incidents/RunIncident";
import { Results } from "./Results";
import { RunHeader } from "./RunHeader";
import { RunNotices } from "./RunNotices";
import { SkippedChecks } from "./SkippedChecks";
import { Neighbours } from "./why/Neighbours";

export function RunPage() {
  const { reportId = "" } = useParams();
  return (
    <Loaded query={useRun(reportId)} what="the run" key={reportId}>
      {(run) => (
        <>
          <RunHeader run={run} />
          {/* Side by side where they fit, so that the first bad rows stay on the first screen. */}
          <Flex gap="4" wrap="wrap" css={{ "& > *": { flex: "1 1 34rem", minW: "0" } }} _empty={{ display: "none" }}>
            <RunNotices run={run} />
            <RunApproval run={run} />
            <RunIncident run={run} />
          </Flex>
          <Results run={run} />
          {run.status !== "pass" && <Neighbours run={run} />}
          {run.skipped.length > 0 && <SkippedChecks skipped={run.skipped} />}
          <Panel title="By dimension">
            <Dimensions checks={run.results} />
          </Panel>
        </>
      )}
    </Loaded>
  );
}
