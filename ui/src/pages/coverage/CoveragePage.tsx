import { Box, Button, Flex, Input, Stack, Text } from "@chakra-ui/react";
import { Table2 } from "lucide-react";

import type { Coverage } from "../../api/types";
import { useCoverage } from "../../api/warehouse";
import { Empty } from "../../components/Empty";
import { Labelled } from "../../components/Labelled";
import { Loaded } from "../../components/Loaded";
import { PageHeader } from "../../components/PageHeader";
import { count, plural } from "../../lib/format";
import { useUrlState } from "../../lib/useUrlState";
import { BackendField } from "../editor/TableFields";
import { useBackend } from "../editor/useBackend";
import { IdleContracts } from "./IdleContracts";
import { TableGaps } from "./TableGaps";

const EVERY_TABLE = "*.*";

export function CoveragePage() {
  const url = useUrlState();
  const backend = useBackend(url.get("backend"));
  const pattern = url.get("tables");
  const coverage = useCoverage(backend, pattern || EVERY_TABLE);
  return (
    <Stack gap="4">
      <PageHeader title="Coverage" hint="What no contract verifies." />
      <form action={(form) => url.set({ tables: String(form.get("tables")).trim() })}>
        <Flex gap="3" align="end" wrap="wrap">
          <Box flex="0 1 14rem">
            <BackendField value={backend} onChange={(chosen) => url.set({ backend: chosen })} />
          </Box>
          <Box flex="0 1 18rem">
            <Labelled label="Tables">
              <Input key={pattern} name="tables" defaultValue={pattern} placeholder="All, or such as sales.*" />
            </Labelled>
          </Box>
          <Button type="submit" variant="outline">
            Show
          </Button>
        </Flex>
      </form>
      <Loaded query={coverage} what="the coverage">
        {(found) => <Findings found={found} backend={backend} />}
      </Loaded>
    </Stack>
  );
}

function Findings({ found, backend }: { found: Coverage; backend: string }) {
  const { tables, idle_contracts: idle, pattern } = found;
  const covered = tables.filter(({ contracts }) => contracts.length).length;
  return (
    <>
      {tables.length ? (
        <Text textStyle="lg" fontWeight="semibold">
          Contracts describe {count(covered)} of {plural(tables.length, "table")}
        </Text>
      ) : (
        <Empty icon={Table2} title={`No table matches ${pattern}`}>
          Choose another backend or pattern.
        </Empty>
      )}
      <TableGaps tables={tables} backend={backend} />
      <IdleContracts contracts={idle} />
    </>
  );
}
