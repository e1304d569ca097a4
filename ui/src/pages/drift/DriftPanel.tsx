import { Button, Grid } from "@chakra-ui/react";
import { useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";

import { answer, api } from "../../api/client";
import { Choice } from "../../components/Choice";
import { Loaded } from "../../components/Loaded";
import { Panel } from "../../components/Panel";
import { count } from "../../lib/format";
import { useUrlState } from "../../lib/useUrlState";
import { FigureChart } from "./FigureChart";
import { type ColumnHistory, isUnusual, linesOf } from "./figures";

const CHARTS_AT_A_TIME = 6;

const isDrifting = ({ points }: ColumnHistory) => points.at(-1)?.figures.some(isUnusual) ?? false;

function sourceOf({ dag_id, task_id, map_index }: ColumnHistory): string {
  return dag_id ? `${dag_id} › ${task_id}${map_index < 0 ? "" : ` [${map_index}]`}` : "outside Airflow";
}

function labelOf(history: ColumnHistory, all: ColumnHistory[]): string {
  const source = all.some((other) => sourceOf(other) !== sourceOf(history)) && `(${sourceOf(history)})`;
  const parts = [
    history.column,
    history.where && `where ${history.where}`,
    source,
    isDrifting(history) && "· drifting",
  ];
  return parts.filter(Boolean).join(" ");
}

/** The figures that the contract's `drift` rules recorded. Without any, it shows nothing. */
export function DriftPanel({ contract }: { contract: string }) {
  const url = useUrlState();
  const query = useQuery({
    queryKey: ["drift", contract],
    queryFn: () => answer(api.GET("/api/drift", { params: { query: { contract } } })),
    refetchInterval: 30_000,
  });
  if (query.isPending) return null;
  return (
    <Loaded query={query} what="the columns' figures">
      {(all) => {
        const chosen = all.find(({ id }) => id === url.get("column")) ?? all.find(isDrifting) ?? all[0];
        if (!chosen) return null;
        const choice = (
          <Choice
            label="Column"
            options={all.map((history) => ({ value: history.id, label: labelOf(history, all) }))}
            value={chosen.id}
            onChange={(column) => url.set({ column, page: url.get("page") })}
            w={{ base: "full", sm: "80" }}
          />
        );
        return (
          <Panel title="Drift" hint="The band is the usual range, and ◆ a run outside it" actions={choice}>
            <Charts key={chosen.id} contract={contract} history={chosen} />
          </Panel>
        );
      }}
    </Loaded>
  );
}

function Charts({ contract, history }: { contract: string; history: ColumnHistory }) {
  const lines = useMemo(() => linesOf(history), [history]);
  const [shown, setShown] = useState(CHARTS_AT_A_TIME);
  return (
    <>
      <Grid templateColumns={{ base: "1fr", md: "1fr 1fr", xl: "repeat(3, 1fr)" }} gap="4">
        {lines.slice(0, shown).map((line) => (
          <FigureChart key={line.title} contract={contract} line={line} />
        ))}
      </Grid>
      {lines.length > shown && (
        <Button variant="outline" mt="3" onClick={() => setShown(shown + 2 * CHARTS_AT_A_TIME)}>
          Show more ({count(lines.length - shown)} left)
        </Button>
      )}
    </>
  );
}
