import { Text } from "@chakra-ui/react";
import { useMemo } from "react";

import type { HeldRow } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { CellValue } from "../../components/CellValue";
import { type Column, DataTable } from "../../components/DataTable";
import { columnNames } from "../../components/SampleTable";
import { When } from "../../components/When";
import { sentence, withinDataset } from "../../lib/format";
import { paths } from "../../lib/paths";
import { EditButton, PageTick, RowTick } from "./rowControls";

const line = { whiteSpace: "nowrap", py: "1.5" };
const about = { ...line, textStyle: "xs" };

const tick: Column<HeldRow> = {
  id: "tick",
  meta: { ...line, w: "8" },
  header: PageTick,
  cell: ({ row }) => (
    <>
      <RowTick row={row.original} />
      <EditButton row={row.original} />
    </>
  ),
};

const check: Column<HeldRow> = {
  header: "Broke",
  meta: { ...about, hideBelow: "md" },
  accessorFn: (row) => row.failed_checks.map((name) => withinDataset(name, row.dataset)).join(", "),
};

const held: Column<HeldRow> = {
  header: "Held",
  meta: { ...about, borderRightWidth: "1px" },
  cell: ({ row: { original: row } }) =>
    row.contract_id && row.report_id ? (
      <AppLink to={paths.run(row.contract_id, row.report_id, row.check_name)}>
        <When at={row.quarantined_at} />
      </AppLink>
    ) : (
      <When at={row.quarantined_at} />
    ),
};

const state: Column<HeldRow> = {
  header: "State",
  meta: about,
  cell: ({ row: { original: row } }) => (
    <>
      <b>{sentence(row.state)}</b> {row.resolved_by && `by ${row.resolved_by}, `}
      {row.resolved_at && <When at={row.resolved_at} />}
    </>
  ),
};

const isOffending = (row: HeldRow, column: string) =>
  row.failed_columns.includes(column) && !row.edits.some((edit) => edit.column === column);

function Original({ row, column }: { row: HeldRow; column: string }) {
  const edits = row.edits.filter((edit) => edit.column === column);
  const [first, last] = [edits[0], edits.at(-1)];
  if (!first || !last) return null;
  return (
    <Text textStyle="xs" color="fg.muted" maxW="sm" truncate>
      was {first.was ?? "NULL"}; edited by {last.by}, <When at={last.at} />
    </Text>
  );
}

interface Props {
  rows: HeldRow[];
  selectable: boolean;
  showCheck: boolean;
}

export function HeldTable({ rows, selectable, showCheck }: Props) {
  const columns = useMemo(() => {
    const names = columnNames(
      rows.map((row) => row.row_json),
      rows.flatMap((row) => row.failed_columns),
    );
    const values = names.map((name, index): Column<HeldRow> => ({
      id: String(index),
      header: name,
      meta: line,
      cell: ({ row }) => (
        <>
          <CellValue value={row.original.row_json[name]} offending={isOffending(row.original, name)} />
          <Original row={row.original} column={name} />
        </>
      ),
    }));
    const closed = rows.some((row) => row.state !== "open");
    return [...(selectable ? [tick] : []), ...(closed ? [state] : []), ...(showCheck ? [check] : []), held, ...values];
  }, [rows, selectable, showCheck]);
  return (
    <DataTable label="Held rows" columns={columns} rows={rows} rowId={(row) => String(row.quarantine_id)} interactive />
  );
}
