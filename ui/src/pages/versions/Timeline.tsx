import { Badge, HStack, Text, Timeline as Steps } from "@chakra-ui/react";

import { useProposals } from "../../api/contracts";
import { useMe } from "../../api/me";
import type { Version } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { BreakingBadge } from "../../components/Changes";
import { Panel } from "../../components/Panel";
import { When } from "../../components/When";
import { paths } from "../../lib/paths";
import { Proposed } from "./Proposed";

export function Timeline({ id, versions, chosen }: { id: string; versions: Version[]; chosen: number }) {
  const { can_write } = useMe();
  const { data: proposals = [] } = useProposals(id);
  return (
    <Panel title="Timeline">
      <Steps.Root size="sm">
        {proposals.toReversed().map((proposal) => (
          <Proposed key={proposal.branch} proposal={proposal} />
        ))}
        {versions.toReversed().map((each) => (
          <Steps.Item key={each.version}>
            <Steps.Connector>
              <Steps.Separator />
              <Steps.Indicator bg={each.version === chosen ? "brand.mark" : "border.emphasized"} />
            </Steps.Connector>
            <Steps.Content gap="1" minW="0">
              <HStack wrap="wrap" mt="-0.5">
                <AppLink
                  to={paths.versions(id, { to: each.version })}
                  fontWeight="semibold"
                  aria-current={each.version === chosen || undefined}
                >
                  Version {each.version}
                </AppLink>
                {each.is_breaking && <BreakingBadge />}
                {each.edited_after_run && <Badge colorPalette="warn">Edited after it ran</Badge>}
                {each.problem && <Badge colorPalette="fail">Does not load</Badge>}
                {!each.has_file && <Badge colorPalette="idle">File is missing</Badge>}
              </HStack>
              {each.created_at && (
                <Text color="fg.muted" textStyle="xs">
                  Saved <When at={each.created_at} /> {each.created_by && `by ${each.created_by}`}
                </Text>
              )}
              {each.first_run_at && (
                <Text color="fg.muted" textStyle="xs">
                  First ran <When at={each.first_run_at} />
                </Text>
              )}
              {each.diff_summary && (
                <Text textStyle="xs" lineClamp="3">
                  {each.diff_summary}
                </Text>
              )}
              {can_write && each.has_file && !each.problem && (
                <AppLink to={paths.draft({ from: `${id}@v${each.version}` })} textStyle="xs">
                  Start a draft from v{each.version}
                </AppLink>
              )}
            </Steps.Content>
          </Steps.Item>
        ))}
      </Steps.Root>
    </Panel>
  );
}
