import { Input, Span } from "@chakra-ui/react";
import { useRef } from "react";

import { Choice } from "../../../components/Choice";
import { physicalName, useEditing, useEntry, useLiveColumns } from "../editing";
import { type At, entryColumn, EntryTable } from "../EntryTable";
import { afterRename } from "./dependents";
import { Flag, Key } from "./Flags";
import { RemoveColumn } from "./RemoveColumn";

const TYPES = ["string", "integer", "number", "boolean", "date", "timestamp", "time", "array", "object", "any"];

function Name({ index }: At) {
  const { draft, edit } = useEditing();
  const { entry, change } = useEntry("columns", index);
  const nameInRules = useRef<string>(undefined);

  // Not at each key: on its way, the name may be empty or another column's.
  function renameInRules() {
    const from = nameInRules.current;
    if (!entry.name || draft.columns.filter(({ name }) => name === entry.name).length > 1) return;
    if (from && from !== entry.name) edit(afterRename(draft, from, entry.name));
    nameInRules.current = undefined;
  }

  return (
    <Input
      size="xs"
      aria-label={`Name of column ${index + 1}`}
      fontFamily="mono"
      value={entry.name}
      onFocus={() => (nameInRules.current ??= entry.name)}
      onBlur={renameInRules}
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
  const { draft } = useEditing();
  const { data: live } = useLiveColumns();
  if (!live?.length) return null;
  const found = live.find(({ name }) => name.toLowerCase() === physicalName(entry, draft));
  return (
    <Span textStyle="xs" color={found ? "fg.muted" : "fg.error"}>
      {found?.type ?? "Not in the table"}
    </Span>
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

const columns = [
  entryColumn("Name", Name, { minW: "44", w: "60", flex: "1 1 45%" }),
  entryColumn("Type", Type, { minW: "36", w: "36", flex: "1 1 35%" }),
  entryColumn("In the table", LiveType, { w: "44", flex: "1 1 40%" }),
  entryColumn("Required", (at) => <Flag {...at} flag="required" />, { w: "20", textAlign: "center" }),
  entryColumn("Unique", (at) => <Flag {...at} flag="unique" />, { w: "20", textAlign: "center" }),
  entryColumn("Key", Key, { w: "14", textAlign: "center" }),
  entryColumn("Description", Description, { minW: "44", flex: "1 1 70%" }),
  entryColumn("", RemoveColumn, { w: "10" }),
];

export function ColumnTable({ indexes }: { indexes: number[] }) {
  return <EntryTable label="Columns" columns={columns} indexes={indexes} />;
}
