import { Flex } from "@chakra-ui/react";
import { Link } from "react-router";

import { shortMoment } from "../lib/format";
import { paths } from "../lib/paths";
import type { Status } from "../lib/states";
import { StatusMark } from "./StatusMark";

interface Props {
  contract: string;
  runs: { report_id: string; executed_at: string; status: Status }[];
  /** The run to highlight. */
  current?: string;
  size?: number;
}

/** Runs from old to new. They are short cuts for the pointer; the keyboard has the same links in the grid. */
export function RunStrip({ contract, runs, current, size = 14 }: Props) {
  return (
    <Flex gap="2px" css={{ "& [aria-current]": { outline: "2px solid {colors.fg}", rounded: "sm", mx: "2px" } }}>
      {runs.map(({ report_id, executed_at, status }) => (
        <Link
          key={report_id}
          to={paths.run(contract, report_id)}
          tabIndex={-1}
          aria-current={report_id === current || undefined}
        >
          <StatusMark state={status} of={shortMoment(executed_at)} size={size} />
        </Link>
      ))}
    </Flex>
  );
}
