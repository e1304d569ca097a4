import { Badge, Box, Text } from "@chakra-ui/react";
import { useMemo } from "react";

import { useCheckRuns } from "../../api/history";
import type { CheckPoint, CheckRuns } from "../../api/types";
import { AppLink, LinkButton } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { Loaded } from "../../components/Loaded";
import { Modal } from "../../components/Modal";
import { Notice } from "../../components/Notice";
import { Pager } from "../../components/Pager";
import { StatusBadge } from "../../components/StatusBadge";
import { logicalDate, observed, plural, shortMoment } from "../../lib/format";
import { paths } from "../../lib/paths";
import { runLabel } from "../../lib/runs";
import { usePage } from "../../lib/usePage";
import { useUrlState } from "../../lib/useUrlState";
import { PartialPasses } from "./PartialPasses";

const HALF = { flex: "1 1 40%" };
const PAGE_SIZE = 50;

interface Props {
  contract: string;
  check: string;
  rowLevel?: boolean;
  onClose: () => void;
}

export function CheckHistory({ contract, check, rowLevel, onClose }: Props) {
  const page = usePage(PAGE_SIZE, Infinity, "history");
  const partial_passes = useUrlState().get("runs") === "all";
  const query = useCheckRuns(contract, check, PAGE_SIZE, { offset: page.offset, partial_passes });
  const columns = useMemo(
    (): Column<CheckPoint>[] => [
      {
        header: "Run",
        meta: HALF,
        cell: ({ row: { original: point } }) => (
          <>
            <AppLink to={paths.run(contract, point.report_id, check)}>{runLabel(point)}</AppLink>
            <Text color="fg.muted" textStyle="xs" overflowWrap="anywhere">
              Ran {shortMoment(point.executed_at)}
              {point.run_id && ` in ${point.run_id}`}
            </Text>
          </>
        ),
      },
      { header: "Status", meta: HALF, cell: ({ row }) => <Verdict point={row.original} /> },
      // The table would keep an accessor's first value, and `rowLevel` may come after the rows.
      { header: "Observed", meta: HALF, cell: ({ row }) => observed(row.original, rowLevel) },
      { header: "Expected", meta: HALF, accessorKey: "expected" },
    ],
    [contract, check, rowLevel],
  );
  return (
    <Modal title={check} onClose={onClose} size="xl">
      <Loaded query={query} what="the check's history">
        {({ items, total, partial_passes: partialPasses, streak }) =>
          total ? (
            <>
              {streak && <Streak contract={contract} check={check} streak={streak} />}
              {partialPasses > 0 && <PartialPasses count={partialPasses} />}
              <Box>
                <DataTable label="The check's history" columns={columns} stacks rows={items} />
                <Pager page={page} total={total} of="runs of this check" />
              </Box>
            </>
          ) : (
            "No stored run has this check. Pick one from the grid."
          )
        }
      </Loaded>
    </Modal>
  );
}

function Verdict({ point: { status, partial } }: { point: CheckPoint }) {
  if (status === "pass" && partial) return <Badge rounded="full">Passed in a partial run</Badge>;
  return <StatusBadge state={status} />;
}

function Streak({
  contract,
  check,
  streak,
}: Pick<Props, "contract" | "check"> & { streak: NonNullable<CheckRuns["streak"]> }) {
  const { first, runs, follows_a_pass } = streak;
  const open = (
    <LinkButton to={paths.run(contract, first.report_id, check)} size="2xs">
      Open the first
    </LinkButton>
  );
  return (
    <Notice status="warning" action={open}>
      It has not passed for {plural(runs, "run")}, since {logicalDate(first.data_time)}.
      {!follows_a_pass && " No earlier result is stored."}
    </Notice>
  );
}
