import { Button, CloseButton } from "@chakra-ui/react";
import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";

import { fetchCsv, type HeldFilter } from "../../api/quarantine";
import { Notice } from "../../components/Notice";

// A plain link would do, but for the token, which travels in a header.
async function download(filter: HeldFilter) {
  const href = URL.createObjectURL(await fetchCsv(filter));
  Object.assign(document.createElement("a"), { href, download: `${filter.dataset}-held-rows.csv` }).click();
  URL.revokeObjectURL(href);
}

export function ExportButton({ filter }: { filter: HeldFilter }) {
  const { mutate, isPending, error, reset } = useMutation({ mutationFn: download });
  return (
    <>
      <Button variant="outline" loading={isPending} loadingText="Exporting" onClick={() => mutate(filter)}>
        <Download /> Export CSV
      </Button>
      {error && (
        <Notice
          status="error"
          title="Could not export the rows"
          action={<CloseButton size="xs" aria-label="Dismiss" onClick={reset} />}
        >
          {error.message}
        </Notice>
      )}
    </>
  );
}
