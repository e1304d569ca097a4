import { Button, Field, Input } from "@chakra-ui/react";
import { Plus, Timer } from "lucide-react";
import { createContext, type ReactNode, use } from "react";

import { useRendered } from "../../api/contracts";
import { Choice } from "../../components/Choice";
import { Empty } from "../../components/Empty";
import { asText } from "../../lib/format";
import { useColumnNames, useEditing, useEntry } from "./editing";
import { type At, entryColumn, EntryTable } from "./EntryTable";
import { RemoveButton } from "./RemoveButton";
import { numberOrText } from "./rules/values";

const PROPERTIES = [
  { value: "latency", label: "Latency: the newest row is younger than" },
  { value: "frequency", label: "Frequency: a row arrives at least every" },
  { value: "retention", label: "Retention: the oldest row is at least" },
];
const UNITS = [
  { value: "minute", label: "minutes" },
  { value: "h", label: "hours" },
  { value: "d", label: "days" },
  { value: "y", label: "years" },
];

/** The server's messages, by the field of the draft that each is about. */
const Problems = createContext(new Map<string | null, string>());

function Checked({ field, children }: { field: string; children: ReactNode }) {
  const problem = use(Problems).get(field);
  return (
    <Field.Root invalid={Boolean(problem)}>
      {children}
      <Field.ErrorText>{problem}</Field.ErrorText>
    </Field.Root>
  );
}

function Property({ index }: At) {
  const { entry, change } = useEntry("sla", index);
  return (
    <Choice
      label={`Kind of SLA ${index + 1}`}
      options={PROPERTIES}
      value={entry.property}
      onChange={(property) => change({ property })}
    />
  );
}

function Value({ index }: At) {
  const { entry, change } = useEntry("sla", index);
  return (
    <Checked field={`sla.${index}.value`}>
      <Input
        aria-label={`Value of SLA ${index + 1}`}
        value={asText(entry.value ?? "")}
        onChange={({ target }) => change({ value: numberOrText(target.value) })}
      />
    </Checked>
  );
}

function Unit({ index }: At) {
  const { entry, change } = useEntry("sla", index);
  return (
    <Choice
      label={`Unit of SLA ${index + 1}`}
      none="No unit"
      options={UNITS}
      value={entry.unit ?? ""}
      onChange={(unit) => change({ unit: unit || null })}
    />
  );
}

function Element({ index }: At) {
  const { draft } = useEditing();
  const { entry, change } = useEntry("sla", index);
  const options = useColumnNames().map((name) => ({ value: `${draft.dataset}.${name}`, label: name }));
  return (
    <Checked field={`sla.${index}.element`}>
      <Choice
        label={`Column of SLA ${index + 1}`}
        none="Pick a column"
        options={options}
        value={entry.element ?? ""}
        onChange={(element) => change({ element: element || null })}
      />
    </Checked>
  );
}

function Severity({ index }: At) {
  const { entry, change } = useEntry("sla", index);
  return (
    <Choice
      label={`Severity of SLA ${index + 1}`}
      options={["warning", "blocking"]}
      value={entry.severity ?? "warning"}
      onChange={(severity) => change({ severity })}
    />
  );
}

function Remove({ index }: At) {
  return <RemoveButton what={`SLA ${index + 1}`} onClick={useEntry("sla", index).remove} />;
}

const columns = [
  entryColumn("Promise", Property, { minW: "80", flex: "1 1 100%" }),
  entryColumn("Value", Value, { minW: "24", w: "40", flex: "1 1 40%" }),
  entryColumn("Unit", Unit, { minW: "32", w: "36", flex: "1 1 40%" }),
  entryColumn("Measured on", Element, { minW: "44", flex: "1 1 35%" }),
  entryColumn("Severity", Severity, { minW: "36", w: "36", flex: "1 1 30%" }),
  entryColumn("", Remove, { w: "10" }),
];

export function Slas() {
  const { draft, edit } = useEditing();
  const { data } = useRendered(draft, { enabled: Boolean(draft.id && draft.sla.length), keepLast: true });
  const problems = new Map(data?.problems.map(({ field, message }) => [field, message]));
  const clock = draft.columns.find(({ logical_type }) => logical_type === "timestamp" || logical_type === "date");
  const added = { property: "latency", value: 24, unit: "h", element: clock && `${draft.dataset}.${clock.name}` };
  return (
    <>
      <Button variant="outline" alignSelf="start" onClick={() => edit({ sla: [...draft.sla, added] })}>
        <Plus /> Add an SLA
      </Button>
      {draft.sla.length ? (
        <Problems value={problems}>
          <EntryTable label="SLAs" columns={columns} indexes={[...draft.sla.keys()]} />
        </Problems>
      ) : (
        <Empty icon={Timer} title="No SLAs">
          Add one to promise how fresh the data is, how often it arrives or how long it is kept.
        </Empty>
      )}
    </>
  );
}
