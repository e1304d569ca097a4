import { Flex } from "@chakra-ui/react";
import { SearchX } from "lucide-react";

import type { ContractOverview } from "../../api/types";
import { LinkButton } from "../../components/AppLink";
import { Choice } from "../../components/Choice";
import { Empty } from "../../components/Empty";
import { Pager } from "../../components/Pager";
import { SearchBox } from "../../components/SearchBox";
import { matches } from "../../lib/format";
import { paths } from "../../lib/paths";
import { usePageOf } from "../../lib/usePage";
import { useUrlState } from "../../lib/useUrlState";
import { FILTERS, mostUrgentFirst } from "./attention";
import { ContractTable } from "./ContractTable";
import { StatusTiles } from "./StatusTiles";

export function ContractList({ contracts }: { contracts: ContractOverview[] }) {
  const url = useUrlState();
  const owner = url.get("owner");
  const owners = [...new Set(contracts.flatMap((contract) => contract.owner ?? []))].sort();
  const found = contracts.filter(
    (contract) =>
      (!owner || contract.owner === owner) &&
      matches(url.get("q"), contract.contract_id, contract.dataset, contract.owner),
  );
  const shown = found.filter(FILTERS[url.get("status")]?.test ?? (() => true)).sort(mostUrgentFirst);
  const [onPage, page] = usePageOf(shown, 25);
  return (
    <>
      <StatusTiles contracts={found} />
      <Flex gap="2" wrap="wrap">
        <SearchBox label="Search contracts, datasets and owners" />
        <Choice
          label="Owner"
          none="All owners"
          options={owners}
          value={owner}
          onChange={(to) => url.set({ owner: to })}
          w={{ base: "full", sm: "60" }}
        />
      </Flex>
      {shown.length ? (
        <div>
          <ContractTable contracts={onPage} />
          <Pager page={page} total={shown.length} />
        </div>
      ) : (
        <Empty
          icon={SearchX}
          title="No contract matches"
          action={<LinkButton to={paths.overview}>Clear the filters</LinkButton>}
        >
          Try another word, owner or status.
        </Empty>
      )}
    </>
  );
}
