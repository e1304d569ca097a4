import { HStack } from "@chakra-ui/react";
import { useParams } from "react-router";

import type { Result } from "../../api/types";
import { AppLink } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { Dotted } from "../../components/Dotted";
import { StatusMark } from "../../components/StatusMark";
import { observed } from "../../lib/format";
import { paths } from "../../lib/paths";
import { MutedBadge } from "../incidents/MutedBadge";

function CheckName({ result }: { result: Result }) {
  const name = result.check_name;
  const { contractId = "" } = useParams();
  return (
    <HStack>
      {result.muted ? <MutedBadge result={result} /> : <StatusMark state="pass" size={16} />}
      <AppLink to={paths.history(contractId, name)} color="fg">
        <Dotted name={name} />
      </AppLink>
    </HStack>
  );
}

const text = { minW: "40", overflowWrap: "anywhere" };

const columns: Column<Result>[] = [
  {
    header: "Passed",
    meta: { minW: "64", flex: "1 1 100%", _before: { srOnly: true } },
    cell: ({ row }) => <CheckName result={row.original} />,
  },
  { header: "Observed", meta: text, accessorFn: (result) => observed(result, result.row_level) },
  { header: "Expected", meta: text, accessorKey: "expected" },
];

export function PassedChecks({ results }: { results: Result[] }) {
  return <DataTable label="Passed checks" columns={columns} rows={results} stacks />;
}
