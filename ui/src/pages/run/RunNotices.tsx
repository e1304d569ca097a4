import type { Run } from "../../api/types";
import { LinkButton } from "../../components/AppLink";
import { Notice } from "../../components/Notice";
import { ago, count } from "../../lib/format";
import { paths } from "../../lib/paths";
import { STATES } from "../../lib/states";

const SIBLINGS_NAMED = 10;

export function RunNotices({ run }: { run: Run }) {
  const { later_run: later, failed_siblings: siblings } = run;
  const [firstSibling] = siblings;
  const named = siblings.slice(0, SIBLINGS_NAMED).map(({ map_index }) => map_index);
  const open = (reportId: string, label: string) => (
    <LinkButton to={paths.run(run.contract_id, reportId)} size="2xs">
      {label}
    </LinkButton>
  );
  return (
    <>
      {later && (
        <Notice status="info" action={open(later.report_id, "Open the latest run")}>
          The contract has run again since. Its latest run
          {later.map_index >= 0 && ` at map index ${later.map_index}`}, {ago(later.executed_at)}:{" "}
          {STATES[later.status].label}.
        </Notice>
      )}
      {firstSibling && (
        <Notice status="warning" action={open(firstSibling.report_id, `Open index ${firstSibling.map_index}`)}>
          This is map index {run.map_index}. In the same DAG run, {named.length > 1 ? "indexes" : "index"}{" "}
          {named.join(", ")}
          {siblings.length > named.length && ` and ${count(siblings.length - named.length)} more`} did not pass.
        </Notice>
      )}
      {run.anomalies.length > 0 && (
        <Notice status="warning" title="This run departs from earlier ones">
          {run.anomalies.map(({ message }) => message).join("\n")}
        </Notice>
      )}
    </>
  );
}
