import { Stack } from "@chakra-ui/react";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { Outlet, ScrollRestoration, useLocation } from "react-router";

import { ApiError } from "../api/errors";
import { meQuery } from "../api/me";
import { Loaded } from "../components/Loaded";
import { useSidebarLeadsHome } from "../lib/airflowFrame";
import { SignIn } from "./SignIn";
import { TopBar } from "./TopBar";

export function Shell() {
  const me = useQuery(meQuery);
  const refusal = me.error instanceof ApiError && me.error.status === 401 ? me.error : undefined;
  const { pathname, search } = useLocation();
  const main = useRef<HTMLDivElement>(null);
  useSidebarLeadsHome();

  // A link that led here is gone from the page, so the keyboard starts again from the page's top.
  useEffect(() => {
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [pathname]);

  // Airflow copies its frame's address into its own at each `load`, which moving within one document never fires.
  useEffect(() => void window.frameElement?.dispatchEvent(new Event("load")), [pathname, search]);

  return (
    <>
      <TopBar me={refusal ? undefined : me.data} />
      <Stack
        as="main"
        ref={main}
        tabIndex={-1}
        outline="none"
        maxW="96rem"
        mx="auto"
        px={{ base: "3", md: "6" }}
        py="5"
        gap="4"
      >
        {refusal ? (
          <SignIn refusal={refusal} />
        ) : (
          <Loaded query={me} what="the dashboard">
            {() => <Outlet />}
          </Loaded>
        )}
      </Stack>
      <ScrollRestoration />
    </>
  );
}
