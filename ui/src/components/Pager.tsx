import { ButtonGroup, Flex, IconButton, Pagination, Text } from "@chakra-ui/react";
import { ChevronLeft, ChevronRight } from "lucide-react";

import { count } from "../lib/format";
import type { Page } from "../lib/usePage";

export function Pager({ page, total, of }: { page: Page; total: number; of?: string }) {
  if (total <= page.size) return null;
  return (
    <Flex justify="space-between" align="center" wrap="wrap" gap="2" mt="3">
      <Text color="fg.muted">
        {count(page.offset + 1)}–{count(Math.min(page.offset + page.size, total))} of {count(total)}
        {of && ` ${of}`}
      </Text>
      <Pagination.Root
        aria-label={of && `Pages of ${of}`}
        count={total}
        pageSize={page.size}
        page={page.number}
        onPageChange={(to) => page.go(to.page)}
      >
        <ButtonGroup variant="ghost" size="xs" gap="0.5">
          <Pagination.PrevTrigger asChild>
            <IconButton>
              <ChevronLeft />
            </IconButton>
          </Pagination.PrevTrigger>
          <Pagination.Items
            render={({ value }) => <IconButton variant={value === page.number ? "solid" : "ghost"}>{value}</IconButton>}
          />
          <Pagination.NextTrigger asChild>
            <IconButton>
              <ChevronRight />
            </IconButton>
          </Pagination.NextTrigger>
        </ButtonGroup>
      </Pagination.Root>
    </Flex>
  );
}
