import type { components } from "../../api/schema";
import { percent } from "../../lib/format";

export type ColumnHistory = components["schemas"]["ColumnHistory"];
type Figure = ColumnHistory["points"][number]["figures"][number];

export interface Step {
  report_id: string;
  data_time: string;
  value: number | null;
  usual: [number, number] | null;
  unusual: boolean;
}

/** One figure, with a step for each run. */
export interface Line {
  title: string;
  format: (value: number) => string;
  steps: Step[];
}

const TITLES: Record<Figure["name"], (category: string) => string> = {
  nullShare: () => "Share of NULLs",
  mean: () => "Mean",
  p10: () => "10th percentile",
  median: () => "Median",
  p90: () => "90th percentile",
  distinctCount: () => "Distinct count",
  categoryShare: (category) => `Share of “${category}”`,
  rankShare: (rank) => `Share of the value ranked ${rank}`,
};
const numbers = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

const hasCategories = ({ name }: Figure) => name === "categoryShare" || name === "rankShare";
const titleOf = ({ name, category }: Figure) => TITLES[name](category ?? "");

export function isUnusual({ value, low, high }: Figure): boolean {
  return low != null && high != null && (value === null || value < low || value > high);
}

/** In the latest run's order, but first those that are unusual in it, and then those that ever were. */
export function linesOf({ points }: ColumnHistory): Line[] {
  const byTitle = points.map(({ figures }) => new Map(figures.map((figure) => [titleOf(figure), figure])));
  const all = points.toReversed().flatMap(({ figures }) => figures);
  const named = all.filter((figure) => !hasCategories(figure) || figure.category != null);
  const lines = [...new Map(named.map((figure) => [titleOf(figure), figure]))].map(([title, like]) => {
    const steps = points.map(({ report_id, data_time, figures }, index): Step => {
      const figure = byTitle[index]?.get(title);
      // A run lists only the categories that it had, and those that it should have had.
      const isAbsent = !figure && figures.some(({ name, value }) => name === like.name && value !== null);
      return {
        report_id,
        data_time,
        value: isAbsent ? 0 : (figure?.value ?? null),
        usual: figure?.low != null && figure.high != null ? [figure.low, figure.high] : null,
        unusual: figure !== undefined && isUnusual(figure),
      };
    });
    return { title, steps, format: like.name.endsWith("Share") ? percent : (value: number) => numbers.format(value) };
  });
  const urgency = ({ steps }: Line) => (steps.at(-1)?.unusual ? 2 : Number(steps.some((step) => step.unusual)));
  return lines.sort((a, b) => urgency(b) - urgency(a));
}

export function describe({ value, usual }: Step, format: Line["format"]): string {
  const seen = value === null ? "No value" : format(value);
  return usual ? `${seen}, where ${format(usual[0])} to ${format(usual[1])} is usual` : `${seen}, not judged`;
}
