import type { DraftCheck, DraftColumn } from "../../../api/types";
import { Tick } from "../../../components/Tick";
import { useEditing, useEntry } from "../editing";
import type { At } from "../EntryTable";

const RULES = { required: "notNull", unique: "unique" };

const isKey = ({ extra }: DraftColumn) => extra?.primaryKey === true;

/** A tick stands for the check, whether the column's flag or a rule states it. A key's or a base's cannot be taken off. */
export function Flag({ index, flag }: At & { flag: keyof typeof RULES }) {
  const { draft, edit } = useEditing();
  const { entry } = useEntry("columns", index);
  const isOnColumn = ({ rule, column }: DraftCheck) => rule === RULES[flag] && column === entry.name;
  const statesIt = (check: DraftCheck) =>
    isOnColumn(check) &&
    check.severity === "blocking" &&
    Object.keys(check.params ?? {}).every((key) => key === "name");
  const byKey = isKey(entry) && (flag === "required" || draft.columns.filter(isKey).length === 1);
  const fixed = byKey || draft.inherited_checks.some(statesIt);

  function change(to: boolean) {
    const checks = draft.checks.filter((check) => !statesIt(check));
    // A weaker rule would stand in for the flag's check, so the check is then stated beside it.
    if (to && checks.some(isOnColumn)) checks.push({ rule: RULES[flag], column: entry.name, severity: "blocking" });
    edit({ checks, columns: draft.columns.with(index, { ...entry, [flag]: to }) });
  }

  const checked = fixed || Boolean(entry[flag]) || draft.checks.some(statesIt);
  return <Tick label={`${entry.name} is ${flag}`} checked={checked} disabled={fixed} onChange={change} />;
}

export function Key({ index }: At) {
  const { entry, change } = useEntry("columns", index);
  const rest = Object.fromEntries(Object.entries(entry.extra ?? {}).filter(([key]) => !key.startsWith("primaryKey")));
  return (
    <Tick
      label={`${entry.name} is in the primary key`}
      checked={isKey(entry)}
      onChange={(to) => change({ extra: to ? { ...rest, primaryKey: true } : rest })}
    />
  );
}
