import { Stack } from "@chakra-ui/react";

import type { Incident, IncidentEvent } from "../../api/incidents";
import { AppLink } from "../../components/AppLink";
import { type Column, DataTable } from "../../components/DataTable";
import { When } from "../../components/When";
import { moment, sentence } from "../../lib/format";
import { paths } from "../../lib/paths";

type Step = IncidentEvent & { contract: string };

function What({ step: { action, contract, report_id } }: { step: Step }) {
  return report_id ? <AppLink to={paths.run(contract, report_id)}>{sentence(action)}</AppLink> : sentence(action);
}

function Why({ step: { check_name, until, reason } }: { step: Step }) {
  return (
    <Stack gap="0">
      {check_name && <span>{until ? `${check_name}, until ${moment(until)}` : check_name}</span>}
      <span>{reason}</span>
    </Stack>
  );
}

const text = { minW: "40", overflowWrap: "anywhere" };

const columns: Column<Step>[] = [
  { header: "When", cell: ({ row }) => <When at={row.original.at} /> },
  { header: "What", meta: { minW: "28" }, cell: ({ row }) => <What step={row.original} /> },
  { header: "Who", meta: text, accessorKey: "actor" },
  { header: "Why", meta: text, cell: ({ row }) => <Why step={row.original} /> },
];

export function History({ incident }: { incident: Incident }) {
  const steps = incident.events.map((event) => ({ ...event, contract: incident.contract_id }));
  return <DataTable label={`History of incident ${incident.id}`} columns={columns} rows={steps} stacks />;
}
