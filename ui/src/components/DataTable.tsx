import { type SystemStyleObject, Table } from "@chakra-ui/react";
import { type ColumnDef, metaHelper, type RowData, tableFeatures, useTable } from "@tanstack/react-table";

const features = tableFeatures({ columnMeta: metaHelper<SystemStyleObject>() });

/** A column's `meta` is the style of its cells. */
export type Column<T extends RowData> = ColumnDef<typeof features, T>;

const RULED = { "& tbody tr:last-of-type td": { borderBottomWidth: 0 } };

// Each row becomes a block, with the column's name above each cell. The doubled & outweighs a column's own widths.
const STACKED: SystemStyleObject = {
  ...RULED,
  mdDown: {
    "&, & tbody": { display: "block" },
    "& thead": { display: "none" },
    "& tr": { display: "flex", flexWrap: "wrap", alignItems: "end", gap: "2", columnGap: "4", p: "3" },
    "& tr + tr": { borderTopWidth: "1px" },
    "&& td": { w: "auto", minW: "0", p: "0", borderBottomWidth: "0", textAlign: "start", overflowWrap: "anywhere" },
    "& td[data-label]::before": { content: "attr(data-label)", display: "block", color: "fg.muted", textStyle: "xs" },
  },
};

interface Props<T extends RowData> extends Omit<Table.RootProps, "columns"> {
  label: string;
  /** Keep these the same between renders, or the cells are mounted anew and lose the focus. */
  columns: Column<T>[];
  rows: T[];
  rowId?: (row: T) => string;
  /** On a narrow screen, shows every column by wrapping each row, in place of scrolling sideways. */
  stacks?: boolean;
}

export function DataTable<T extends RowData>({ label, columns, rows, rowId, stacks, ...rest }: Props<T>) {
  const table = useTable({ features, columns, data: rows, getRowId: rowId });
  return (
    <Table.ScrollArea borderWidth="1px" rounded="md" tabIndex={0} whiteSpace="normal" position="relative">
      <Table.Root aria-label={label} css={stacks ? STACKED : RULED} {...rest}>
        <Table.Header>
          <Table.Row bg="bg.subtle">
            {table.getFlatHeaders().map((header) => (
              <Table.ColumnHeader
                key={header.id}
                css={header.column.columnDef.meta}
                px="3"
                color="fg.muted"
                textStyle="xs"
                whiteSpace="nowrap"
              >
                <table.FlexRender header={header} />
              </Table.ColumnHeader>
            ))}
          </Table.Row>
        </Table.Header>
        <Table.Body>
          {table.getRowModel().rows.map((row) => (
            <Table.Row key={row.id}>
              {row.getAllCells().map((cell) => (
                <Table.Cell
                  key={cell.id}
                  css={cell.column.columnDef.meta}
                  px="3"
                  data-label={
                    typeof cell.column.columnDef.header === "string" ? cell.column.columnDef.header : undefined
                  }
                >
                  <table.FlexRender cell={cell} />
                </Table.Cell>
              ))}
            </Table.Row>
          ))}
        </Table.Body>
      </Table.Root>
    </Table.ScrollArea>
  );
}
