import { chakra, Circle, Grid, Span } from "@chakra-ui/react";

import type { ContractOverview } from "../../api/types";
import { count } from "../../lib/format";
import { useUrlState } from "../../lib/useUrlState";
import { FILTERS } from "./attention";

const Tile = chakra("button", {
  base: {
    display: "grid",
    gridTemplateColumns: { base: "auto auto 1fr", md: "auto 1fr" },
    alignItems: "center",
    columnGap: { base: "1.5", md: "3" },
    px: { base: "2", md: "3" },
    py: { base: "1.5", md: "2.5" },
    textAlign: "start",
    borderWidth: "1px",
    rounded: "lg",
    cursor: "pointer",
    focusVisibleRing: "outside",
    _hover: { bg: "bg.subtle" },
    _pressed: { borderColor: "colorPalette.mark", boxShadow: "0 0 0 1px {colors.colorPalette.mark}", bg: "bg.subtle" },
  },
});

/** How many contracts are in each state. A tile is also the filter for it. */
export function StatusTiles({ contracts }: { contracts: ContractOverview[] }) {
  const url = useUrlState();
  return (
    <Grid role="group" aria-label="Filter by status" templateColumns="repeat(auto-fit, minmax(9.5rem, 1fr))" gap="2">
      {Object.entries(FILTERS).map(([status, { label, palette, icon: Icon, test }]) => {
        const total = contracts.filter(test).length;
        const chosen = url.get("status") === status;
        return (
          <Tile
            key={status}
            colorPalette={total ? palette : "idle"}
            aria-pressed={chosen}
            onClick={() => url.set({ status: chosen ? null : status })}
          >
            <Circle
              size={{ base: "6", md: "8" }}
              gridRow={{ md: "span 2" }}
              bg="colorPalette.subtle"
              color="colorPalette.fg"
            >
              <Icon size={16} strokeWidth={2.5} aria-hidden />
            </Circle>
            <Span
              textStyle={{ base: "sm", md: "xl" }}
              fontWeight="semibold"
              lineHeight="short"
              color={total ? "fg" : "fg.muted"}
            >
              {count(total)}
            </Span>{" "}
            <Span textStyle="xs" color="fg.muted" whiteSpace="nowrap">
              {label}
            </Span>
          </Tile>
        );
      })}
    </Grid>
  );
}
