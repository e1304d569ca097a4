import { Flex, HStack, Stack } from "@chakra-ui/react";
import { History, PackageX } from "lucide-react";

import type { Result, Run } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { Facts } from "../../components/Facts";
import { SampleTable } from "../../components/SampleTable";
import { observed, plural, sentence } from "../../lib/format";
import { paths } from "../../lib/paths";
import { BadRowsSql } from "./BadRowsSql";
import { Why } from "./why/Why";

export function ProblemDetails({ run, result }: { run: Run; result: Result }) {
  const { check_name: check, sample, failed_groups } = result;
  const held = run.held_by_check[check];
  return (
    <Stack gap="3" px="4" pb="4">
      <Flex justify="space-between" align="end" gap="3" wrap="wrap">
        <Facts
          facts={{
            [result.status === "error" ? "Why it could not be measured" : "Observed"]: observed(
              result,
              result.row_level,
            ),
            Expected: result.expected,
            Severity: sentence(result.severity),
          }}
        />
        <HStack gap="4">
          {held ? (
            <AppLink to={paths.quarantine({ contract: run.contract_id, run: run.report_id, check, state: "all" })}>
              <PackageX size={14} aria-hidden /> {plural(held, "row")} held
            </AppLink>
          ) : null}
          <AppLink to={paths.history(run.contract_id, check)}>
            <History size={14} aria-hidden /> History
          </AppLink>
        </HStack>
      </Flex>
      {failed_groups?.length ? <SampleTable label="Failing groups" rows={failed_groups} /> : null}
      {sample?.length ? (
        <SampleTable label="Bad rows" rows={sample} total={result.rows_failed} offending={result.columns} />
      ) : null}
      <Why run={run} result={result} />
      <BadRowsSql run={run} result={result} />
    </Stack>
  );
}
