import { Box, HStack, List, SimpleGrid, Text } from "@chakra-ui/react";

import { useBackground } from "../../../api/background";
import type { Run } from "../../../api/types";
import { AirflowLink } from "../../../components/AirflowLink";
import { AppLink } from "../../../components/AppLink";
import { Loaded } from "../../../components/Loaded";
import { Panel } from "../../../components/Panel";
import { StatusBadge } from "../../../components/StatusBadge";
import { plural } from "../../../lib/format";
import { paths } from "../../../lib/paths";

/** Where the trouble may come from, and whom it reaches. */
export function Neighbours({ run }: { run: Run }) {
  return (
    <Panel title="Upstream and downstream">
      <Loaded query={useBackground(run.report_id)} what="the run's background">
        {({ upstream_contracts, failing_upstream, downstream_dags, dag_urls, note }) => (
          <SimpleGrid columns={{ base: 1, md: 2 }} gap="3">
            <Box role="group" aria-label="Failing upstream now">
              <Text textStyle="xs" color="fg.muted">
                Failing upstream now
              </Text>
              {failing_upstream.map(({ contract_id, state, report_id }) => (
                <HStack key={contract_id} py="0.5">
                  <StatusBadge state={state} />
                  <AppLink to={report_id ? paths.run(contract_id, report_id) : paths.history(contract_id)}>
                    {contract_id}
                  </AppLink>
                </HStack>
              ))}
              {!failing_upstream.length &&
                (upstream_contracts
                  ? `None, out of ${plural(upstream_contracts, "contract")}.`
                  : "No contract is known to be upstream.")}
            </Box>
            <Box role="group" aria-label="DAGs downstream" overflowWrap="anywhere">
              <Text textStyle="xs" color="fg.muted">
                DAGs downstream
              </Text>
              <List.Root variant="plain">
                {downstream_dags.map((id) => (
                  <List.Item key={id}>
                    {dag_urls[id] ? <AirflowLink href={dag_urls[id]}>{id}</AirflowLink> : id}
                  </List.Item>
                ))}
              </List.Root>
              {!downstream_dags.length && (note ? `Not known. ${note}` : "No DAG declares that it reads this data.")}
            </Box>
          </SimpleGrid>
        )}
      </Loaded>
    </Panel>
  );
}
