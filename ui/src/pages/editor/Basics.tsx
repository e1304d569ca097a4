import { Grid, Input } from "@chakra-ui/react";

import { useRefs } from "../../api/contracts";
import { Labelled } from "../../components/Labelled";
import { filledIn, useEditing } from "./editing";
import { BackendField, TableField } from "./TableFields";
import { newestVersion } from "./work";

export function Basics() {
  const { draft, edit, backend, setBackend } = useEditing();
  const { data: refs = [] } = useRefs();
  const table = filledIn(draft.dataset ?? "", draft);
  return (
    <Grid templateColumns="repeat(auto-fit, minmax(9.5rem, 1fr))" gap="3" borderWidth="1px" rounded="lg" p="4">
      <Labelled label="Contract id" required>
        <Input
          value={draft.id}
          onChange={({ target: { value: id } }) => edit({ id, version: (newestVersion(id, refs) ?? 0) + 1 })}
        />
      </Labelled>
      <Labelled label="Owner">
        <Input
          placeholder="Who is alerted"
          value={draft.owner ?? ""}
          onChange={({ target }) => edit({ owner: target.value || null })}
        />
      </Labelled>
      <BackendField value={backend} onChange={setBackend} />
      <TableField
        label="Dataset"
        backend={backend}
        help={table === (draft.dataset ?? "") ? undefined : `Here: ${table}`}
        value={draft.dataset ?? ""}
        onChange={(dataset) => edit({ dataset })}
      />
    </Grid>
  );
}
