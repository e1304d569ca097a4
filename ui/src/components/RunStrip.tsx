import { Flex } from "@chakra-ui/react";
import { Link } from "react-router";

import { paths } from "../lib/paths";
import { type DatedRun, runLabel } from "../lib/runs";
import { StatusMark } from "./StatusMark";

interface Props {
  contract: string;
  runs: (DatedRun & { report_id: string })[];
  /** The run to highlight. */
  current?: string;
  size?: number;
}

/** Runs from old to new. They are short cuts for the pointer; the keyboard has the same links in the grid. */
export function RunStrip({ contract, runs, current, size = 14 }: Props) {
  return (
    <Flex gap="2px" css={{ "& [aria-current]": { outline: "2px solid {colors.fg}", rounded: "sm", mx: "2px" } }}>
      {runs.map((run) => (
        <Link
          key={run.report_id}
          to={paths.run(contract, run.report_id)}
          tabIndex={-1}
          aria-current={run.report_id === current || undefined}
        >
          <StatusMark state={run.status} of={runLabel(run)} partial={run.partial} size={size} />
        </Link>
      ))}
    </Flex>
  );
}
