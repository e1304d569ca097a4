import { Box, Text } from "@chakra-ui/react";
import { useMemo } from "react";

import { count } from "../lib/format";
import { CellValue } from "./CellValue";
import { type Column, DataTable } from "./DataTable";

type Row = Record<string, unknown>;

/** Whether the column is one of the offending ones, or has an offending field such as `lines[*].qty` inside it. */
const offends = (name: string, offending: string[] = []) =>
  offending.some((path) => path === name || path.startsWith(`${name}.`) || path.startsWith(`${name}[*]`));

/** The names in these rows. After the first, which is most often the key, come the offending ones, to be in view. */
export function columnNames(rows: Row[], offending: string[] = []): string[] {
  const names = [...new Set(rows.flatMap(Object.keys))];
  const first = offending.flatMap((path) => names.filter((name) => offends(name, [path])));
  return [...new Set([...names.slice(0, 1), ...first, ...names])];
}

interface Props {
  label: string;
  rows: Row[];
  /** How many there are in all, where these are a sample. */
  total?: number | null;
  offending?: string[];
}

export function SampleTable({ label, rows, total, offending }: Props) {
  const columns = useMemo(
    () =>
      columnNames(rows, offending).map((name, index): Column<Row> => ({
        id: String(index),
        header: name,
        meta: { py: "1.5" },
        cell: ({ row }) => <CellValue value={row.original[name]} offending={offends(name, offending)} />,
      })),
    [rows, offending],
  );
  return (
    <Box minW="0">
      <Text textStyle="xs" fontWeight="medium" color="fg.muted" mb="1">
        {label}
        {total && total > rows.length ? `: a sample of ${count(rows.length)} out of ${count(total)}` : ""}
      </Text>
      <DataTable label={label} columns={columns} rows={rows} />
    </Box>
  );
}
