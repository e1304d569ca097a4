import { chakra, Table, Text } from "@chakra-ui/react";
import { Link } from "react-router";

import type { Grid } from "../../api/types";
import { Dotted } from "../../components/Dotted";
import { Pager } from "../../components/Pager";
import { Panel } from "../../components/Panel";
import { SearchBox } from "../../components/SearchBox";
import { StatusMark } from "../../components/StatusMark";
import { matches } from "../../lib/format";
import { paths } from "../../lib/paths";
import { runLabel } from "../../lib/runs";
import { stateRank } from "../../lib/states";
import { usePageOf } from "../../lib/usePage";
import { useUrlState } from "../../lib/useUrlState";

type Check = Grid["checks"][number];

// Styled from above, so that a thousand cells cost no more than plain elements.
const GridTable = chakra("table", {
  base: {
    "& td, & thead th": { p: { base: "2px", xl: "3px 5px" }, textAlign: "center", color: "fg.muted" },
    "& thead a": { writingMode: "vertical-rl", rotate: "180deg", textStyle: "2xs", whiteSpace: "nowrap" },
    "& tr > :first-of-type:is(th)": {
      position: "sticky",
      left: 0,
      zIndex: 1,
      w: "auto",
      minW: { md: "64" },
      bg: "bg",
      pl: "0",
      pr: "3",
      textAlign: "start",
    },
    "& thead th": { verticalAlign: "bottom" },
    "& tbody th a": {
      display: "block",
      w: { base: "36", md: "max-content" },
      maxW: "md",
      py: { base: "1", md: "0" },
      lineHeight: { base: "shorter", md: "inherit" },
      fontSize: { base: "xs", md: "sm" },
      whiteSpace: "normal",
      overflowWrap: "anywhere",
      fontWeight: "normal",
      outlineOffset: "-2px",
    },
    "& tbody tr:hover > *": { bg: "bg.muted" },
    "& th a:hover": { textDecoration: "underline" },
  },
});

const now = (check: Check) => stateRank(check.statuses.at(-1) ?? "pass");
const troubles = (check: Check) => check.statuses.filter((status) => status && status !== "pass").length;

/** Scrolls to the newest runs, which a narrow screen would hide, and again when the screen is turned or resized. */
function showEnd(area: HTMLElement) {
  const observer = new ResizeObserver(() => area.scrollTo({ left: area.scrollWidth }));
  observer.observe(area);
  return () => observer.disconnect();
}

export function CheckGrid({ contract, grid }: { contract: string; grid: Grid }) {
  const url = useUrlState();
  const found = grid.checks
    .filter((check) => matches(url.get("q"), check.check_name, check.dimension))
    .sort((a, b) => now(a) - now(b) || troubles(b) - troubles(a));
  const [checks, page] = usePageOf(found, 30);
  const runs = grid.runs.map((run) => ({ id: run.report_id, at: runLabel(run), partial: run.partial }));
  return (
    <Panel title="Checks by run" hint="The newest run is on the right." actions={<SearchBox label="Search checks" />}>
      <Table.ScrollArea ref={showEnd}>
        <GridTable aria-label="Checks by run">
          <thead>
            <tr>
              <th scope="col">Check</th>
              {runs.map(({ id, at }) => (
                <th key={id} scope="col">
                  <Link to={paths.run(contract, id)}>{at}</Link>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {checks.map(({ check_name: check, statuses }) => (
              <tr key={check}>
                <th scope="row">
                  <Link to={url.to({ check, page: page.number })} title={check} preventScrollReset>
                    <Dotted name={check} />
                  </Link>
                </th>
                {runs.map(({ id, at, partial }, index) => (
                  <td key={id}>
                    {statuses[index] ? (
                      <Link to={paths.run(contract, id, check)} tabIndex={-1}>
                        <StatusMark state={statuses[index]} of={at} partial={partial} />
                      </Link>
                    ) : (
                      <span role="img" aria-label="Not in this run" title="Not in this run">
                        ·
                      </span>
                    )}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </GridTable>
      </Table.ScrollArea>
      {!found.length && (
        <Text color="fg.muted" mt="3">
          No check matches. Try another word.
        </Text>
      )}
      <Pager page={page} total={found.length} />
    </Panel>
  );
}
