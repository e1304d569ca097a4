import { Badge, Box, Flex, HStack, IconButton, Image, Spacer, Text } from "@chakra-ui/react";
import { FilePen, LayoutDashboard, PackageX, ScanSearch, Siren, SunMoon } from "lucide-react";
import { useLocation } from "react-router";

import type { Me } from "../api/types";
import { TabLinks } from "../components/TabLinks";
import { paths } from "../lib/paths";
import { IN_FRAME } from "../lib/place";
import { toggleColorMode } from "../theme/colorMode";
import icon from "./icon.svg";

export function TopBar({ me }: { me: Me | undefined }) {
  const section = useLocation().pathname.split("/")[1];
  const tabs = [
    { to: paths.overview, label: "Overview", icon: LayoutDashboard, current: !section || section === "contracts" },
    { to: paths.incidents, label: "Incidents", icon: Siren, current: section === "incidents" },
    { to: paths.quarantine(), label: "Quarantine", icon: PackageX, current: section === "quarantine" },
    { to: paths.coverage, label: "Coverage", icon: ScanSearch, current: section === "coverage" },
    ...(me?.can_write ? [{ to: paths.start, label: "Editor", icon: FilePen, current: section === "editor" }] : []),
  ];
  return (
    <Box as="header" borderBottomWidth="1px" bg="bg.subtle">
      <Flex maxW="96rem" minH="11" mx="auto" px={{ base: "3", md: "6" }} align="center" gap={{ base: "2", md: "6" }}>
        <HStack flex="none">
          <Image src={icon} alt="" boxSize="6" />
          <Text fontWeight="semibold" textStyle="md" hideBelow="md">
            Data Quality
          </Text>
        </HStack>
        {me && <TabLinks label="Main" tabs={tabs} ruled={false} />}
        <Spacer />
        <HStack>
          {me?.can_write === false && (
            <Badge colorPalette="idle" variant="outline">
              Read only
            </Badge>
          )}
          {!IN_FRAME && (
            <IconButton aria-label="Switch between light and dark" variant="ghost" size="xs" onClick={toggleColorMode}>
              <SunMoon />
            </IconButton>
          )}
        </HStack>
      </Flex>
    </Box>
  );
}
