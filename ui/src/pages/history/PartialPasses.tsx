import { Tick } from "../../components/Tick";
import { plural } from "../../lib/format";
import { useUrlState } from "../../lib/useUrlState";

/** The box that brings passes of only some checks, such as a gate's, back into a history. */
export function PartialPasses({ count }: { count: number }) {
  const url = useUrlState();
  return (
    <Tick
      label={`Show ${plural(count, "run")} in which only some checks were selected, and passed`}
      showLabel
      checked={url.get("runs") === "all"}
      onChange={(to) => url.set({ runs: to ? "all" : null, older: null, history: null })}
    />
  );
}
