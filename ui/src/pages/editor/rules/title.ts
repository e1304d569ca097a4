import type { DraftCheck } from "../../../api/types";

export function ruleTitle({ rule, column, params }: DraftCheck): string {
  const named = typeof params?.name === "string" ? `${rule} ${params.name}` : rule;
  return column ? `${named} on ${column}` : named;
}
