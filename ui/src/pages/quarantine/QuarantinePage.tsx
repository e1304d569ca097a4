import { Code, Grid, Stack } from "@chakra-ui/react";
import { PackageCheck } from "lucide-react";

import { type HeldFilter, useHeldGroups } from "../../api/quarantine";
import type { HeldGroup } from "../../api/types";
import { LinkButton } from "../../components/AppLink";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { PageHeader } from "../../components/PageHeader";
import { TabLinks } from "../../components/TabLinks";
import { count, sentence } from "../../lib/format";
import { paths } from "../../lib/paths";
import { useUrlState } from "../../lib/useUrlState";
import { DatasetList } from "./DatasetList";
import { addressOf, countKept, countRows, groupsMatching, HELD_STATES, sourceOf, stateIn } from "./heldFilter";
import { HeldRows } from "./HeldRows";

export function QuarantinePage() {
  const url = useUrlState();
  const scope = { contract: url.get("contract") || undefined, report_id: url.get("run") || undefined };
  const narrowed =
    scope.contract && `Rows held by ${scope.report_id ? "one run of " : ""}the contract ${scope.contract}`;
  return (
    <>
      <PageHeader title="Quarantine" hint={narrowed ?? "Rows that were held back."}>
        {narrowed && <LinkButton to={paths.quarantine()}>Show all held rows</LinkButton>}
      </PageHeader>
      <Loaded query={useHeldGroups(scope)} what="the held rows">
        {(groups) =>
          groups.length ? (
            <Quarantine groups={groups} scope={scope} />
          ) : (
            <Empty icon={PackageCheck} title="No rows are held">
              Bad rows come here from a check or a task with <Code>on_fail="quarantine"</Code>.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Quarantine({ groups, scope }: { groups: HeldGroup[]; scope: HeldFilter }) {
  const url = useUrlState();
  const state = stateIn(url.get("state"));
  const check = url.get("check") || undefined;
  const [contract, dataset, table] = ["of", "dataset", "table"].map((name) => url.get(name) || undefined);
  const named = { contract, dataset, table };
  // Tables differ in their columns, so the rows are always of one.
  const first =
    groupsMatching(groups, { ...named, check, state })[0] ??
    groupsMatching(groups, { ...named, check })[0] ??
    groupsMatching(groups, named)[0];
  const source = first ? sourceOf(first) : named;
  const filter = { ...source, contract: source.contract || scope.contract, report_id: scope.report_id, check, state };
  const tabs = [...HELD_STATES, undefined].map((each) => ({
    to: url.to({ ...addressOf(filter), state: each ?? "all" }),
    label: `${sentence(each ?? "all")} (${count(countRows(groups, { ...filter, state: each }))})`,
    current: each === state,
  }));
  return (
    <Grid templateColumns={{ base: "minmax(0, 1fr)", lg: "17rem minmax(0, 1fr)" }} gap="5" alignItems="start">
      <DatasetList groups={groups} filter={filter} />
      <Stack gap="3">
        <TabLinks label="State" tabs={tabs} />
        <HeldRows
          key={JSON.stringify(filter)}
          filter={filter}
          total={countRows(groups, filter)}
          kept={countKept(groups, filter)}
          source={first}
        />
      </Stack>
    </Grid>
  );
}
