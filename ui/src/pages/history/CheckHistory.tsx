import { useMemo } from "react";

import { useCheckHistory } from "../../api/history";
import type { CheckPoint } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { Loaded } from "../../components/Loaded";
import { Modal } from "../../components/Modal";
import { StatusBadge } from "../../components/StatusBadge";
import { observed, shortMoment } from "../../lib/format";
import { paths } from "../../lib/paths";

const HALF = { flex: "1 1 40%" };

interface Props {
  contract: string;
  check: string;
  rowLevel?: boolean;
  onClose: () => void;
}

export function CheckHistory({ contract, check, rowLevel, onClose }: Props) {
  const columns = useMemo(
    (): Column<CheckPoint>[] => [
      {
        header: "Run",
        meta: { whiteSpace: "nowrap", ...HALF },
        cell: ({ row: { original } }) => (
          <AppLink to={paths.run(contract, original.report_id, check)}>{shortMoment(original.executed_at)}</AppLink>
        ),
      },
      { header: "Status", meta: HALF, cell: ({ row }) => <StatusBadge state={row.original.status} /> },
      { header: "Observed", meta: HALF, accessorFn: (point) => observed(point, rowLevel) },
      { header: "Expected", meta: HALF, accessorKey: "expected" },
    ],
    [contract, check, rowLevel],
  );
  return (
    <Modal title={check} onClose={onClose} size="xl">
      <Loaded query={useCheckHistory(contract, check)} what="the check's history">
        {(points) =>
          points.length ? (
            <DataTable
              label="The check's history"
              columns={columns}
              stacks
              rows={points.toSorted((a, b) => Date.parse(b.executed_at) - Date.parse(a.executed_at))}
            />
          ) : (
            "No stored run has this check. Pick one from the grid."
          )
        }
      </Loaded>
    </Modal>
  );
}
