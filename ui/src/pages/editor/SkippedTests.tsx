import { Box, List, Span } from "@chakra-ui/react";

import { Notice } from "../../components/Notice";
import { asText, plural } from "../../lib/format";
import type { Work } from "./work";

/** dbt writes a test as its name, as its name over its arguments, or with a `test_name`. */
function nameOf(test: unknown): string {
  if (typeof test !== "object" || test === null) return asText(test);
  return "test_name" in test ? asText(test.test_name) : (Object.keys(test)[0] ?? "A test");
}

export function SkippedTests({ tests }: { tests: NonNullable<Work["skipped"]> }) {
  return (
    <Notice status="warning" title={`${plural(tests.length, "dbt test")} could not become a rule`}>
      <details open={tests.length <= 3}>
        <Box as="summary" cursor="pointer">
          Which, and why
        </Box>
        <List.Root aria-label="Tests that were left out" tabIndex={0} maxH="56" overflowY="auto" ps="5">
          {tests.map(({ column, test, reason }, index) => (
            <List.Item key={index}>
              <Span fontWeight="semibold">
                {nameOf(test)}
                {column && ` on ${column}`}
              </Span>
              : {reason}
            </List.Item>
          ))}
        </List.Root>
      </details>
    </Notice>
  );
}
