import { Box, Grid } from "@chakra-ui/react";
import { type ReactNode, useState } from "react";

import type { DraftCheck, Rule } from "../../../api/types";
import { Choice } from "../../../components/Choice";
import { Labelled } from "../../../components/Labelled";
import { useColumnNames } from "../editing";
import { ParameterField } from "./ParameterField";
import { type Parameter, parametersOf } from "./parameters";

interface Props {
  rules: Rule[];
  check: DraftCheck;
  onChange: (check: DraftCheck) => void;
}

const FIELDS = { templateColumns: "repeat(auto-fill, minmax(min(15rem, 100%), 1fr))", gap: "3" };
const FOLDS = [
  { section: "tolerances", title: "Tolerances" },
  { section: "common", title: "Name, scope and groups" },
] as const;

export function RuleForm({ rules, check, onChange }: Props) {
  const columns = useColumnNames();
  const rule = rules.find(({ name }) => name === check.rule);
  const parameters = rule ? parametersOf(rule, rules) : [];
  const params = check.params ?? {};
  const within = (section: Parameter["section"]) => parameters.filter((parameter) => parameter.section === section);

  function changeRule(name: string) {
    const next = rules.find((each) => each.name === name) as Rule;
    const shared = parametersOf(next, rules).filter((each) => each.section !== "main" && each.name in params);
    const column = next.column === "required" || next.column === "optional" ? check.column : null;
    onChange({
      ...check,
      rule: name,
      column,
      params: Object.fromEntries(shared.map(({ name }) => [name, params[name]])),
    });
  }

  function changeParameter(name: string, value: unknown) {
    const entries = Object.entries({ ...params, [name]: value });
    onChange({ ...check, params: Object.fromEntries(entries.filter(([, each]) => each !== undefined)) });
  }

  const field = (parameter: Parameter) => (
    <ParameterField
      key={`${check.rule} ${parameter.name}`}
      parameter={parameter}
      value={params[parameter.name]}
      onChange={(value) => changeParameter(parameter.name, value)}
    />
  );

  return (
    <>
      <Labelled label="Rule" required help={rule?.description}>
        <Choice
          none={rule ? undefined : "Pick a rule"}
          options={rules.map(({ name }) => name)}
          value={check.rule}
          onChange={changeRule}
        />
      </Labelled>
      <Grid {...FIELDS}>
        {(rule?.column === "required" || rule?.column === "optional") && (
          <Labelled label="Column" required={rule.column === "required"}>
            <Choice
              none={rule.column === "required" ? "Pick a column" : "None"}
              options={columns}
              value={check.column ?? ""}
              onChange={(column) => onChange({ ...check, column: column || null })}
            />
          </Labelled>
        )}
        <Labelled label="Severity">
          <Choice
            options={["blocking", "warning"]}
            value={check.severity ?? "warning"}
            onChange={(to) => onChange({ ...check, severity: to as DraftCheck["severity"] })}
          />
        </Labelled>
        {within("main").map(field)}
      </Grid>
      {FOLDS.filter(({ section }) => within(section).length).map(({ section, title }) => (
        <Fold key={section} title={title} inUse={within(section).some(({ name }) => name in params)}>
          <Grid {...FIELDS} mt="3">
            {within(section).map(field)}
          </Grid>
        </Fold>
      ))}
    </>
  );
}

function Fold({ title, inUse, children }: { title: string; inUse: boolean; children: ReactNode }) {
  // Only the initial state: emptying the section's last field must not collapse it.
  const [open] = useState(inUse);
  return (
    <details open={open}>
      <Box as="summary" fontWeight="semibold" cursor="pointer">
        {title}
      </Box>
      {children}
    </details>
  );
}
