import { Grid, Stack } from "@chakra-ui/react";

import { useVersions, useYaml } from "../../api/contracts";
import type { Version } from "../../api/types";
import { CodeText } from "../../components/CodeText";
import { Loaded } from "../../components/Loaded";
import { Notice } from "../../components/Notice";
import { useUrlState } from "../../lib/useUrlState";
import { useContract } from "../contract/useContract";
import { Comparison } from "./Comparison";
import { Timeline } from "./Timeline";

export function VersionsPage() {
  const { id } = useContract();
  return (
    <Loaded query={useVersions(id)} what="the versions">
      {(versions) =>
        versions.length ? (
          <Versions id={id} versions={versions} />
        ) : (
          <Notice status="info">No version of this contract is on file. Put one in the contracts folder.</Notice>
        )
      }
    </Loaded>
  );
}

function Versions({ id, versions }: { id: string; versions: Version[] }) {
  const url = useUrlState();
  const numbers = versions.map(({ version }) => version);
  const named = (name: string) => numbers.find((number) => String(number) === url.get(name));
  const to = named("to") ?? Math.max(...numbers);
  const loading = versions.filter(({ problem }) => !problem).map(({ version }) => version);
  const from = named("from") ?? loading.findLast((number) => number < to) ?? to;
  const problem = versions.find(({ version }) => version === to)?.problem;
  const ref = `${id}@v${to}`;
  return (
    <Grid templateColumns={{ base: "minmax(0, 1fr)", lg: "22rem minmax(0, 1fr)" }} gap="4" alignItems="start">
      <Timeline id={id} versions={versions} chosen={to} />
      <Stack gap="4">
        {problem ? (
          <Notice status="error" title={`${ref} does not load`}>
            {problem}
          </Notice>
        ) : (
          loading.length > 1 && <Comparison id={id} numbers={loading} from={from} to={to} />
        )}
        <Loaded query={useYaml(ref)} what="the file">
          {({ yaml }) => <CodeText title={ref} language="YAML" text={yaml} />}
        </Loaded>
      </Stack>
    </Grid>
  );
}
