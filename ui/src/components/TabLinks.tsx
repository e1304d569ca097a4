import { chakra, Flex } from "@chakra-ui/react";
import type { LucideIcon } from "lucide-react";
import { Link } from "react-router";

export interface Tab {
  to: string;
  label: string;
  icon?: LucideIcon;
  current: boolean;
}

const TabLink = chakra(Link, {
  base: {
    display: "flex",
    alignItems: "center",
    gap: "2",
    px: { base: "2", md: "4" },
    py: "2.5",
    fontWeight: "medium",
    whiteSpace: "nowrap",
    color: "fg.muted",
    borderBottom: "3px solid transparent",
    outlineOffset: "-2px",
    "& svg": { hideBelow: "sm" },
    _hover: { color: "fg" },
    _currentPage: { color: "fg", borderColor: "brand.mark" },
  },
});

/** Tabs that are links, so that each has an address. */
export function TabLinks({ label, tabs, ruled = true }: { label: string; tabs: Tab[]; ruled?: boolean }) {
  return (
    <Flex as="nav" aria-label={label} borderBottomWidth={ruled ? "1px" : 0} overflowX="auto" wrap="wrap">
      {tabs.map(({ to, label, icon: Icon, current }) => (
        <TabLink key={to} to={to} aria-current={current ? "page" : undefined} preventScrollReset={ruled}>
          {Icon && <Icon size={16} aria-hidden />}
          {label}
        </TabLink>
      ))}
    </Flex>
  );
}
