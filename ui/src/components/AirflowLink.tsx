import { Link, type LinkProps } from "@chakra-ui/react";

import { airflowWindow, showInAirflow } from "../lib/airflowFrame";

/** A link to a page of Airflow's. From inside Airflow's frame, it moves Airflow and not the frame. */
export function AirflowLink({ href, ...rest }: { href: string } & LinkProps) {
  return (
    <Link
      href={href}
      onClick={(event) => {
        if (!airflowWindow) return;
        event.preventDefault();
        showInAirflow(event.currentTarget.href);
      }}
      {...rest}
    />
  );
}
