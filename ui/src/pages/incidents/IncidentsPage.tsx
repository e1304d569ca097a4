import { Siren } from "lucide-react";

import { useIncidents } from "../../api/incidents";
import { Empty } from "../../components/Empty";
import { Loaded } from "../../components/Loaded";
import { PageHeader } from "../../components/PageHeader";
import { Pager } from "../../components/Pager";
import { usePage } from "../../lib/usePage";
import { IncidentPanel } from "./IncidentPanel";
import { Mutes } from "./Mutes";

export function IncidentsPage() {
  const page = usePage(20);
  return (
    <>
      <PageHeader title="Incidents" hint="The open ones, and then the newest." />
      <Mutes />
      <Loaded query={useIncidents({ limit: page.size, offset: page.offset })} what="the incidents">
        {({ items, total }) =>
          total ? (
            <>
              {items.map((incident) => (
                <IncidentPanel key={incident.id} incident={incident} />
              ))}
              <Pager page={page} total={total} />
            </>
          ) : (
            <Empty icon={Siren} title="There has been no incident">
              One opens when a check fails or cannot be measured, or when a contract is overdue.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
