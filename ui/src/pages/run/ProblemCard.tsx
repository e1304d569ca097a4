import { Collapsible, Span } from "@chakra-ui/react";
import { ChevronRight } from "lucide-react";

import type { Result, Run } from "../../api/types";
import { Dotted } from "../../components/Dotted";
import { StatusBadge } from "../../components/StatusBadge";
import { count, percent, plural } from "../../lib/format";
import { colourOf } from "../../lib/states";
import { MutedBadge } from "../incidents/MutedBadge";
import { ProblemDetails } from "./ProblemDetails";

function extent({ row_level, rows_failed, rows_scanned }: Result): string | null {
  if (!row_level || rows_failed == null || !rows_scanned) return null;
  return `${count(rows_failed)} of ${plural(rows_scanned, "row")} (${percent(rows_failed / rows_scanned)})`;
}

export function ProblemCard({ run, result, unfolded }: { run: Run; result: Result; unfolded: boolean }) {
  return (
    <Collapsible.Root
      as="article"
      aria-label={result.check_name}
      defaultOpen={unfolded}
      lazyMount
      borderWidth="1px"
      borderLeftWidth="4px"
      rounded="lg"
      style={{ borderLeftColor: colourOf(result.status) }}
    >
      <Collapsible.Trigger
        display="flex"
        flexWrap="wrap"
        alignItems="center"
        columnGap="2.5"
        rowGap="1"
        w="full"
        px="3"
        py="2.5"
        textAlign="start"
        cursor="pointer"
        focusVisibleRing="outside"
        rounded="md"
      >
        <Collapsible.Indicator color="fg.muted" _open={{ rotate: "90deg" }}>
          <ChevronRight size={16} aria-hidden />
        </Collapsible.Indicator>
        <StatusBadge state={result.status} />
        <Span flex="1 1 12rem" fontWeight="semibold" overflowWrap="anywhere">
          <Dotted name={result.check_name} />
        </Span>
        <MutedBadge result={result} />
        <Span color="fg.muted">{extent(result)}</Span>
      </Collapsible.Trigger>
      <Collapsible.Content animation="none">
        <ProblemDetails run={run} result={result} />
      </Collapsible.Content>
    </Collapsible.Root>
  );
}
