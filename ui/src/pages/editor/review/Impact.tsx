import { Box, Button, HStack, Span, Stack, Text } from "@chakra-ui/react";
import { Play } from "lucide-react";

import { useImpact } from "../../../api/contracts";
import type { CheckImpact } from "../../../api/types";
import { Dotted } from "../../../components/Dotted";
import { Notice } from "../../../components/Notice";
import { Panel } from "../../../components/Panel";
import { StatusBadge } from "../../../components/StatusBadge";
import { observed, plural } from "../../../lib/format";
import { STATES } from "../../../lib/states";
import { useEditing } from "../editing";

function before({ status_before, rows_failed_before, row_level }: CheckImpact): string {
  if (!status_before) return "a new check";
  const rows = row_level && rows_failed_before ? `, ${plural(rows_failed_before, "bad row")}` : "";
  return `before: ${STATES[status_before].label.toLowerCase()}${rows}`;
}

export function Impact() {
  const { draft, backend } = useEditing();
  const { mutate, data, error, isPending } = useImpact(draft);
  const impact = data?.diff?.impact;
  const run = (
    <Button variant="outline" loading={isPending} loadingText="Checking" onClick={() => mutate(backend)}>
      <Play /> Try on {backend}
    </Button>
  );
  return (
    <Panel title="On live data" hint="What this version would flag today" actions={run}>
      {error && <Notice status="error">{error.message}</Notice>}
      {impact?.length === 0 && <Text role="status">Nothing would be flagged.</Text>}
      <Stack as="ul">
        {impact?.map((check) => (
          <HStack as="li" key={check.check_name} align="start">
            <StatusBadge state={check.status} />
            <Box overflowWrap="anywhere">
              <Text fontWeight="semibold">
                <Dotted name={check.check_name} />
              </Text>
              <Text>
                {observed(check, check.row_level)} <Span color="fg.muted">({before(check)})</Span>
              </Text>
            </Box>
          </HStack>
        ))}
      </Stack>
    </Panel>
  );
}
