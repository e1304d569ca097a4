import { Button } from "@chakra-ui/react";
import { Compass } from "lucide-react";
import { useRouteError } from "react-router";

import { LinkButton } from "../components/AppLink";
import { Empty } from "../components/Empty";
import { Notice } from "../components/Notice";
import { PageHeader } from "../components/PageHeader";
import { paths } from "../lib/paths";

export function NotFound() {
  return (
    <>
      <PageHeader title="No such page" />
      <Empty
        icon={Compass}
        title="Nothing is at this address"
        action={<LinkButton to={paths.overview}>Go to the overview</LinkButton>}
      >
        The link may be cut short. The overview lists every contract.
      </Empty>
    </>
  );
}

export function Crashed() {
  const reload = <Button onClick={() => location.reload()}>Reload</Button>;
  return (
    <Notice
      status="error"
      title="This page could not be shown. If dq was just upgraded, a reload fixes it."
      action={reload}
    >
      {String(useRouteError())}
    </Notice>
  );
}
