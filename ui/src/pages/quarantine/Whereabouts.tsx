import { Code, Text } from "@chakra-ui/react";

import type { HeldGroup, HeldPage } from "../../api/types";
import { Notice } from "../../components/Notice";
import { When } from "../../components/When";
import { count } from "../../lib/format";
import { tableName } from "./heldFilter";

/** Where the rows are, and which of them cannot be shown. */
export function Whereabouts({ source, page, total }: { source: HeldGroup; page: HeldPage; total: number }) {
  if (!source.quarantine_table) {
    return (
      page.total < total && (
        <Notice status="info">
          {count(total - page.total)} of these {count(total)} rows were not kept, and are neither listed nor exported.
          They have no quarantine table, and the store keeps at most quarantine_limit for each check of a run.
        </Notice>
      )
    );
  }
  return (
    <>
      <Text color="fg.muted" textStyle="sm">
        In <Code>{tableName(source)}</Code> of {source.quarantine_table.backend}
        {source.counted_at && (
          <>
            , counted <When at={source.counted_at} />
          </>
        )}
        .
      </Text>
      {page.unreachable.length > 0 && (
        <Notice
          status="warning"
          title="The quarantine table cannot be read, so only samples are shown, as they were held"
        >
          {page.unreachable.join("\n")}
        </Notice>
      )}
    </>
  );
}
