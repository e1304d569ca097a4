import { Badge } from "@chakra-ui/react";
import { ChartLine, GitCompare, ListChecks, PackageX, Pencil } from "lucide-react";
import { Outlet, useMatch, useParams } from "react-router";

import { useMe } from "../../api/me";
import { LinkButton } from "../../components/AppLink";
import { Notice } from "../../components/Notice";
import { PageHeader } from "../../components/PageHeader";
import { StatusBadge } from "../../components/StatusBadge";
import { TabLinks } from "../../components/TabLinks";
import { plural } from "../../lib/format";
import { paths } from "../../lib/paths";
import { useContract } from "./useContract";

export function ContractLayout() {
  const { id, contract, error } = useContract();
  const { can_write } = useMe();
  const { reportId } = useParams();
  const onVersions = useMatch("/contracts/:id/versions") !== null;
  const run = reportId ?? contract?.report_id;
  const tabs = [
    ...(run ? [{ to: paths.run(id, run), label: "Run", icon: ListChecks, current: Boolean(reportId) }] : []),
    { to: paths.history(id), label: "Trends", icon: ChartLine, current: !reportId && !onVersions },
    { to: paths.versions(id), label: "Versions", icon: GitCompare, current: onVersions },
  ];
  return (
    <>
      <PageHeader
        title={id}
        badge={
          error ? (
            <Badge size="md" rounded="full">
              Unknown
            </Badge>
          ) : (
            contract && <StatusBadge state={contract.state} size="md" title="The contract's state now" />
          )
        }
        hint={
          [contract?.dataset && `Dataset ${contract.dataset}`, contract?.owner && `Owner ${contract.owner}`]
            .filter(Boolean)
            .join(" · ") || "\u00a0"
        }
      >
        {contract && contract.open_held > 0 && (
          <LinkButton to={paths.quarantine({ contract: id })}>
            <PackageX /> {plural(contract.open_held, "row")} held
          </LinkButton>
        )}
        {can_write && contract?.latest_version != null && contract.state !== "broken" && (
          <LinkButton to={paths.draft({ from: `${id}@v${contract.latest_version}` })}>
            <Pencil /> Edit
          </LinkButton>
        )}
      </PageHeader>
      {error && (
        <Notice status="error" title="The contract's state now is unknown">
          {error.message}
        </Notice>
      )}
      {contract?.reason && contract.state !== "never_run" && (
        <Notice status={contract.state === "broken" ? "error" : "warning"}>{contract.reason}</Notice>
      )}
      <TabLinks label="Contract" tabs={tabs} />
      <Outlet />
    </>
  );
}
