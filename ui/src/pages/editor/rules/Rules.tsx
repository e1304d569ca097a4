import { Flex, Text } from "@chakra-ui/react";
import { ListChecks, Plus } from "lucide-react";

import { useRules } from "../../../api/contracts";
import type { Draft, DraftCheck } from "../../../api/types";
import { LinkButton } from "../../../components/AppLink";
import { Empty } from "../../../components/Empty";
import { Loaded } from "../../../components/Loaded";
import { Pager } from "../../../components/Pager";
import { SearchBox } from "../../../components/SearchBox";
import { matches, plural } from "../../../lib/format";
import { usePageOf } from "../../../lib/usePage";
import { useUrlState } from "../../../lib/useUrlState";
import { useEditing } from "../editing";
import { InheritedRules } from "../Inherited";
import { RuleDialog } from "./RuleDialog";
import { RuleTable } from "./RuleTable";

/** How many standard ODCS rules and rules of other engines the draft keeps unchanged. */
function keptAsIs(draft: Draft): number {
  return [draft, ...draft.columns].flatMap(({ extra }) => extra?.quality ?? []).length;
}

export function Rules() {
  const url = useUrlState();
  const rules = useRules();
  const { draft, edit } = useEditing();
  const found = draft.checks.flatMap(({ rule, column, params }, index) =>
    matches(url.get("q"), rule, column, String(params?.name ?? "")) ? [index] : [],
  );
  const [indexes, page] = usePageOf(found, 25);
  const opened = url.get("rule");
  const start = draft.checks[parseInt(opened)];
  const others = keptAsIs(draft);

  function apply(check: DraftCheck) {
    edit({ checks: start ? draft.checks.with(parseInt(opened), check) : [...draft.checks, check] });
    const shown = start
      ? { q: url.get("q"), page: url.get("page") }
      : { q: null, page: Math.floor(draft.checks.length / page.size) + 1 };
    url.set({ rule: null, ...shown }, { replace: true });
  }

  return (
    <>
      <Flex gap="2" wrap="wrap" justify="space-between">
        <LinkButton to={url.to({ rule: "new" })}>
          <Plus /> Add a rule
        </LinkButton>
        <SearchBox label="Search rules and columns" />
      </Flex>
      {found.length ? (
        <div>
          <RuleTable indexes={indexes} />
          <Pager page={page} total={found.length} />
        </div>
      ) : (
        <Empty icon={ListChecks} title={draft.checks.length ? "No rule matches" : "No rules"}>
          Add one, and test it on live data before you save. Required and unique columns are checked without one.
        </Empty>
      )}
      {others > 0 && (
        <Text color="fg.muted">
          Also in this contract: {plural(others, "rule")} in standard ODCS or for another engine, saved unchanged.
        </Text>
      )}
      <InheritedRules />
      {opened && (
        <Loaded query={rules} what="the rules">
          {(known) => (
            <RuleDialog
              key={opened}
              rules={known}
              start={start}
              onApply={apply}
              onClose={() => url.set({ rule: null, page: url.get("page") }, { replace: true })}
            />
          )}
        </Loaded>
      )}
    </>
  );
}
