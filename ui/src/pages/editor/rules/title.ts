import type { DraftCheck } from "../../../api/types";

export const ruleTitle = ({ rule, column }: DraftCheck) => (column ? `${rule} on ${column}` : rule);
