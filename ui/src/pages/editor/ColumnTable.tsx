import { Input, Span } from "@chakra-ui/react";

import { Choice } from "../../components/Choice";
import { Tick } from "../../components/Tick";
import { useEntry, useLiveColumns } from "./editing";
import { type At, entryColumn, EntryTable } from "./EntryTable";
import { RemoveButton } from "./RemoveButton";

const TYPES = ["string", "integer", "number", "boolean", "date", "timestamp", "time", "array", "object", "any"];

function Name({ index }: At) {
  const { entry, change } = useEntry("columns", index);
  return (
    <Input
      size="xs"
      aria-label={`Name of column ${index + 1}`}
      fontFamily="mono"
      value={entry.name}
      onChange={({ target }) => change({ name: target.value })}
    />
  );
}

function Type({ index }: At) {
  const { entry, change } = useEntry("columns", index);
  return (
    <Choice
      size="xs"
      label={`Type of ${entry.name}`}
      options={TYPES}
      value={entry.logical_type ?? "string"}
      onChange={(logical_type) => change({ logical_type })}
    />
  );
}

function LiveType({ index }: At) {
  const { entry } = useEntry("columns", index);
  const { data: live } = useLiveColumns();
  if (!live?.length) return null;
  const found = live.find(({ name }) => name.toLowerCase() === entry.name.toLowerCase());
  return (
    <Span textStyle="xs" color={found ? "fg.muted" : "fg.error"}>
      {found?.type ?? "Not in the table"}
    </Span>
  );
}

function Flag({ index, flag }: At & { flag: "required" | "unique" }) {
  const { entry, change } = useEntry("columns", index);
  return (
    <Tick label={`${entry.name} is ${flag}`} checked={entry[flag] ?? false} onChange={(to) => change({ [flag]: to })} />
  );
}

function Description({ index }: At) {
  const { entry, change } = useEntry("columns", index);
  return (
    <Input
      size="xs"
      aria-label={`Description of ${entry.name}`}
      value={entry.description ?? ""}
      onChange={({ target }) => change({ description: target.value || null })}
    />
  );
}

function Remove({ index }: At) {
  const { entry, remove } = useEntry("columns", index);
  return <RemoveButton what={`the column ${entry.name}`} onClick={remove} />;
}

const columns = [
  entryColumn("Name", Name, { minW: "44", w: "60", flex: "1 1 45%" }),
  entryColumn("Type", Type, { minW: "36", w: "36", flex: "1 1 35%" }),
  entryColumn("In the table", LiveType, { w: "44", flex: "1 1 40%" }),
  entryColumn("Required", (at) => <Flag {...at} flag="required" />, { w: "20", textAlign: "center" }),
  entryColumn("Unique", (at) => <Flag {...at} flag="unique" />, { w: "20", textAlign: "center" }),
  entryColumn("Description", Description, { minW: "44", flex: "1 1 70%" }),
  entryColumn("", Remove, { w: "10" }),
];

export function ColumnTable({ indexes }: { indexes: number[] }) {
  return <EntryTable label="Columns" columns={columns} indexes={indexes} />;
}
