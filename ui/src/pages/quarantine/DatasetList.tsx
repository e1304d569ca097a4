import { Box, chakra, Span } from "@chakra-ui/react";
import { Link } from "react-router";

import type { HeldFilter } from "../../api/quarantine";
import type { HeldGroup } from "../../api/types";
import { count, withinDataset } from "../../lib/format";
import { useUrlState } from "../../lib/useUrlState";
import { addressOf, countRows, sourceOf, tableName } from "./heldFilter";

const Entry = chakra(Link, {
  base: {
    display: "flex",
    justifyContent: "space-between",
    gap: "2",
    px: "2.5",
    py: "1.5",
    rounded: "md",
    overflowWrap: "anywhere",
    outlineOffset: "-2px",
    _hover: { bg: "bg.muted" },
    _currentPage: { bg: "brand.muted", boxShadow: "inset 3px 0 {colors.brand.mark}" },
  },
});

/** The datasets with held rows, and beneath the chosen one its checks, each with its true total. */
export function DatasetList({ groups, filter }: { groups: HeldGroup[]; filter: HeldFilter }) {
  const url = useUrlState();
  const sources = Map.groupBy(groups, (group) => JSON.stringify(sourceOf(group)));
  const isChosen = ({ contract_id, dataset, table }: HeldGroup) =>
    dataset === filter.dataset && table === filter.table && (contract_id ?? filter.contract) === filter.contract;
  const sharesName = (group: HeldGroup) =>
    [...sources.values()].filter(([other]) => other?.dataset === group.dataset).length > 1;
  const entry = (members: HeldGroup[], group: HeldGroup, check?: string) => (
    <Entry
      key={check}
      to={url.to({ ...addressOf(sourceOf(group)), check: check ?? null })}
      aria-current={isChosen(group) && check === filter.check ? "page" : undefined}
      css={check ? { pl: "5", textStyle: "xs" } : { fontWeight: "semibold" }}
    >
      <span>
        {check ? withinDataset(check, group.dataset) : group.dataset}{" "}
        {!check && sharesName(group) && (
          <Span display="block" textStyle="xs" fontWeight="normal">
            {[group.contract_id, tableName(group)].filter(Boolean).join(" in ")}{" "}
          </Span>
        )}
      </span>
      <Span flex="none">{count(countRows(members, { check, state: filter.state }))}</Span>
    </Entry>
  );
  return (
    <Box
      as="nav"
      aria-label="Datasets and checks"
      borderWidth="1px"
      rounded="lg"
      p="1.5"
      maxH={{ base: "56", lg: "75vh" }}
      overflowY="auto"
    >
      {[...sources].map(([key, members]) => {
        const [group] = members;
        const checks = new Set(members.map((member) => member.check_name));
        return (
          group && (
            <div key={key}>
              {entry(members, group)}
              {isChosen(group) && [...checks].map((check) => entry(members, group, check))}
            </div>
          )
        );
      })}
    </Box>
  );
}
