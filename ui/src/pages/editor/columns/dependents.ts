import type { Draft, DraftCheck, DraftSla } from "../../../api/types";

const COLUMN_PARAMETERS = ["column", "columns", "groupBy", "orderBy"];
const SQL_PARAMETERS = ["where", "expression", "query", "baselineWhere"];

/** Whether the name is the column, or a path into it. */
const isIn = (name: unknown, column: string): name is string =>
  typeof name === "string" && (name === column || name.startsWith(`${column}.`) || name.startsWith(`${column}[`));

const words = (sql: unknown) =>
  (typeof sql === "string" ? sql.toLowerCase().replace(/'[^']*'/g, "") : "").split(/[^\p{L}\p{N}_]+/u);

export function checkReads({ column: own, params = {} }: DraftCheck, column: string): boolean {
  const named = [own, ...COLUMN_PARAMETERS.flatMap((key) => params[key])];
  const inSql = SQL_PARAMETERS.some((key) => words(params[key]).includes(column.toLowerCase()));
  return column !== "" && (inSql || named.some((name) => isIn(name, column)));
}

export const slaReads = ({ element }: DraftSla, column: string) =>
  element === column || Boolean(element?.endsWith(`.${column}`));

/** The draft's rules and SLAs after a column got another name. SQL is left as it was written. */
export function afterRename({ checks, sla }: Draft, from: string, to: string): Partial<Draft> {
  const renamed = <T>(name: T) => (isIn(name, from) ? to + name.slice(from.length) : name);
  const parameter = ([key, value]: [string, unknown]) =>
    [
      key,
      !COLUMN_PARAMETERS.includes(key) ? value : Array.isArray(value) ? value.map(renamed) : renamed(value),
    ] as const;
  return {
    checks: checks.map((check) => ({
      ...check,
      column: renamed(check.column),
      params: Object.fromEntries(Object.entries(check.params ?? {}).map(parameter)),
    })),
    sla: sla.map((each) =>
      slaReads(each, from) ? { ...each, element: each.element?.slice(0, -from.length) + to } : each,
    ),
  };
}
