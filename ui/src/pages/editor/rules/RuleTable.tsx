import { Badge, HStack, Span } from "@chakra-ui/react";
import { Pencil } from "lucide-react";

import { LinkButton } from "../../../components/AppLink";
import { useUrlState } from "../../../lib/useUrlState";
import { useEntry } from "../editing";
import { type At, entryColumn, EntryTable } from "../EntryTable";
import { RemoveButton } from "../RemoveButton";
import { ParameterList } from "./ParameterList";
import { ruleTitle } from "./title";

function RuleName({ index }: At) {
  return <Span fontWeight="medium">{useEntry("checks", index).entry.rule}</Span>;
}

function ColumnName({ index }: At) {
  const { column } = useEntry("checks", index).entry;
  return column ? (
    <Span fontFamily="mono" fontSize="xs">
      {column}
    </Span>
  ) : (
    <Span color="fg.muted">Table</Span>
  );
}

function Parameters({ index }: At) {
  return <ParameterList params={useEntry("checks", index).entry.params ?? {}} />;
}

function Severity({ index }: At) {
  const severity = useEntry("checks", index).entry.severity ?? "warning";
  return (
    <Badge colorPalette="idle" variant={severity === "blocking" ? "solid" : "outline"}>
      {severity}
    </Badge>
  );
}

function Actions({ index }: At) {
  const url = useUrlState();
  const { entry, remove } = useEntry("checks", index);
  return (
    <HStack gap="1">
      <LinkButton
        to={url.to({ rule: index, page: url.get("page") })}
        variant="ghost"
        size="xs"
        aria-label={`Edit or test ${ruleTitle(entry)}`}
      >
        <Pencil /> Edit or test
      </LinkButton>
      <RemoveButton what={ruleTitle(entry)} onClick={remove} />
    </HStack>
  );
}

const columns = [
  entryColumn("Rule", RuleName, { w: "44", flex: "1 1 40%" }),
  entryColumn("Column", ColumnName, { w: "44", flex: "1 1 40%" }),
  entryColumn("Parameters", Parameters, { minW: "56", flex: "1 1 100%" }),
  entryColumn("Severity", Severity, { w: "24", flex: "1" }),
  entryColumn("", Actions, { w: "40" }),
];

export function RuleTable({ indexes }: { indexes: number[] }) {
  return <EntryTable label="Rules" columns={columns} indexes={indexes} />;
}
