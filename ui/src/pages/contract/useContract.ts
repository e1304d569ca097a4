import { useParams } from "react-router";

import { useOverview } from "../../api/history";

/** The contract that the address names, and its state now once that is known. With an `error`, it may be outdated. */
export function useContract() {
  const { contractId: id = "" } = useParams();
  const { data, error } = useOverview();
  const contract = data?.find(({ contract_id }) => contract_id === id);
  return { id, contract, unknown: data !== undefined && !contract, error };
}
