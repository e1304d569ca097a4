import { Box, Flex, Heading, Spacer, Stack } from "@chakra-ui/react";
import { SearchX } from "lucide-react";

import type { Run } from "../../api/types";
import { LinkButton } from "../../components/AppLink";
import { Choice } from "../../components/Choice";
import { Empty } from "../../components/Empty";
import { Pager } from "../../components/Pager";
import { SearchBox } from "../../components/SearchBox";
import { count, matches } from "../../lib/format";
import { paths } from "../../lib/paths";
import { countStatuses, stateRank, STATES, STATUSES } from "../../lib/states";
import { usePageOf } from "../../lib/usePage";
import { useUrlState } from "../../lib/useUrlState";
import { PassedChecks } from "./PassedChecks";
import { ProblemCard } from "./ProblemCard";

/** How many problems of a page start unfolded. */
const UNFOLDED = 3;

export function Results({ run }: { run: Run }) {
  const url = useUrlState();
  const [status, check] = [url.get("status"), url.get("check")];
  const counts = countStatuses(run.results.map((result) => result.status));
  const shown = run.results
    .filter((result) => (!status || result.status === status) && (!check || result.check_name === check))
    .filter((result) => matches(url.get("q"), result.check_name, result.dimension))
    .sort((a, b) => stateRank(a.status) - stateRank(b.status));
  const [onPage, page] = usePageOf(shown, 50);
  const problems = onPage.filter((result) => result.status !== "pass");
  const passed = onPage.filter((result) => result.status === "pass");
  const showAll = <LinkButton to={paths.run(run.contract_id, run.report_id)}>Show all checks</LinkButton>;
  return (
    <Stack as="section" aria-label="Checks" gap="3">
      <Flex gap="2" wrap="wrap" align="center">
        <Heading size="md">Checks</Heading>
        <Spacer />
        {check ? (
          showAll
        ) : (
          <>
            <SearchBox label="Search checks" />
            <Choice
              label="Status"
              none="Any status"
              options={STATUSES.map((value) => ({ value, label: `${STATES[value].label} (${count(counts[value])})` }))}
              value={status}
              onChange={(to) => url.set({ status: to })}
              w={{ base: "full", sm: "44" }}
            />
          </>
        )}
      </Flex>
      {problems.map((result, index) => (
        <ProblemCard
          key={`${result.check_name} ${index < UNFOLDED}`}
          run={run}
          result={result}
          unfolded={index < UNFOLDED}
        />
      ))}
      {!shown.length && (
        <Empty icon={SearchX} title="No check matches" action={showAll}>
          Try another word or status.
        </Empty>
      )}
      <Box _empty={{ display: "none" }}>
        {passed.length > 0 && <PassedChecks results={passed} />}
        <Pager page={page} total={shown.length} />
      </Box>
    </Stack>
  );
}
