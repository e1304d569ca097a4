import { Text } from "@chakra-ui/react";

import type { Result, Run } from "../../api/types";
import { CodeText } from "../../components/CodeText";
import { Notice } from "../../components/Notice";
import { ago } from "../../lib/format";

export function BadRowsSql({ run, result }: { run: Run; result: Result }) {
  const { sql, sql_setup, sql_note } = result;
  if (!sql) return sql_note ? <Text color="fg.muted">There is no SQL for these rows. {sql_note}</Text> : null;
  // Later runs leave this run's held rows alone.
  const readsHeldRows = run.protection === "before_publish" && run.published && run.held_by_check[result.check_name];
  const seenAgain = !readsHeldRows && run.table_seen_again_at;
  return (
    <>
      <CodeText title="SQL that finds the bad rows" language="SQL" text={sql_setup ? `${sql_setup};\n${sql}` : sql} />
      {seenAgain ? (
        <Notice
          status="warning"
          title={`The contract ran on this table again ${ago(seenAgain)}, so these rows may be gone`}
        >
          {sql_note}
        </Notice>
      ) : (
        <Text color="fg.muted" textStyle="xs" mt="-2">
          {sql_note}
        </Text>
      )}
    </>
  );
}
