import { VisuallyHidden } from "@chakra-ui/react";
import type { ComponentType } from "react";

import { type Column, DataTable } from "../../components/DataTable";

/** A cell finds its entry in the draft by this index. */
export interface At {
  index: number;
}

export function entryColumn(header: string, Cell: ComponentType<At>, meta: Column<At>["meta"] = {}): Column<At> {
  return {
    id: header || "actions",
    header: header || (() => <VisuallyHidden>Actions</VisuallyHidden>),
    meta: { py: "1.5", ...meta },
    cell: ({ row }) => <Cell index={row.original.index} />,
  };
}

export function EntryTable({ label, columns, indexes }: { label: string; columns: Column<At>[]; indexes: number[] }) {
  return (
    <DataTable
      label={label}
      stacks
      columns={columns}
      rows={indexes.map((index) => ({ index }))}
      rowId={({ index }) => String(index)}
    />
  );
}
