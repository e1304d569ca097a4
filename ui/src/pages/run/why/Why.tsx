import { Box, Code, List, SimpleGrid, Text } from "@chakra-ui/react";
import type { ReactNode } from "react";

import { useBackground } from "../../../api/background";
import type { Result, Run } from "../../../api/types";
import { AppLink } from "../../../components/AppLink";
import { asText, logicalDate, percent, plural } from "../../../lib/format";
import { paths } from "../../../lib/paths";

function Clue({ title, children }: { title: string; children: ReactNode }) {
  return (
    <Box role="group" aria-label={title} bg="bg.subtle" rounded="md" px="3" py="2" overflowWrap="anywhere">
      <Text textStyle="xs" color="fg.muted">
        {title}
      </Text>
      {children}
    </Box>
  );
}

function Causes({ causes }: { causes: NonNullable<Result["causes"]> }) {
  return (
    <Clue title="Where the bad rows gather">
      <List.Root variant="plain" gap="1">
        {causes.map(({ column, value, share_of_bad, share_of_all }, index) => (
          <List.Item key={index} display="block">
            <strong>{percent(share_of_bad)}</strong> have{" "}
            <Code display="inline" whiteSpace="pre-wrap">
              {column} = {value === null ? "NULL" : asText(value) || "''"}
            </Code>
            , against {percent(share_of_all)} of all rows
          </List.Item>
        ))}
      </List.Root>
    </Clue>
  );
}

/** Where a check's bad rows gather, since when it has not passed, and what changed then. */
export function Why({ run, result }: { run: Run; result: Result }) {
  const onset = useBackground(run.report_id).data?.onsets.find((each) => each.check_name === result.check_name);
  return (
    <SimpleGrid columns={{ base: 1, lg: 2 }} gap="3" _empty={{ display: "none" }}>
      {result.causes?.length ? <Causes causes={result.causes} /> : null}
      {onset && (
        <Clue title="Not passing since">
          {onset.report_id === run.report_id ? (
            <Text>This run.</Text>
          ) : (
            <Text>
              <AppLink to={paths.run(run.contract_id, onset.report_id, result.check_name)} variant="underline">
                {logicalDate(onset.data_time)}
              </AppLink>
              , {plural(onset.runs, "run")} in a row.
            </Text>
          )}
          {onset.changes?.length ? (
            <Text fontWeight="medium">{onset.changes.join(" ")}</Text>
          ) : (
            <Text color="fg.muted">
              {onset.changes
                ? "No change of contract, columns or DAG was recorded then."
                : "There is no earlier run to compare it with."}
            </Text>
          )}
        </Clue>
      )}
    </SimpleGrid>
  );
}
