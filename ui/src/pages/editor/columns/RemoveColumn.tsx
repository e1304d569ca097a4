import { Button, List } from "@chakra-ui/react";
import { useState } from "react";

import { Modal } from "../../../components/Modal";
import { useEditing, useEntry } from "../editing";
import type { At } from "../EntryTable";
import { RemoveButton } from "../RemoveButton";
import { ruleTitle } from "../rules/title";
import { checkReads, slaReads } from "./dependents";

/** Whatever reads a column goes with it, after a question. */
export function RemoveColumn({ index }: At) {
  const { draft, edit } = useEditing();
  const { name, extra } = useEntry("columns", index).entry;
  const [asking, setAsking] = useState(false);
  const close = () => setAsking(false);
  const dependents = [
    ...draft.checks.filter((check) => checkReads(check, name)).map(ruleTitle),
    ...[extra?.quality ?? []].flat().map(() => `A rule on ${name} in standard ODCS or for another engine`),
    ...draft.sla.filter((sla) => slaReads(sla, name)).map(({ property }) => `The ${property} SLA`),
  ];

  function remove() {
    close();
    edit({
      columns: draft.columns.toSpliced(index, 1),
      checks: draft.checks.filter((check) => !checkReads(check, name)),
      sla: draft.sla.filter((sla) => !slaReads(sla, name)),
    });
  }

  const footer = (
    <>
      <Button variant="outline" onClick={close}>
        Keep the column
      </Button>
      <Button colorPalette="fail" onClick={remove}>
        Remove them all
      </Button>
    </>
  );
  return (
    <>
      <RemoveButton what={`the column ${name}`} onClick={dependents.length ? () => setAsking(true) : remove} />
      {asking && (
        <Modal role="alertdialog" title={`Remove ${name} and what checks it?`} onClose={close} footer={footer}>
          <List.Root ps="5">
            {dependents.map((title, place) => (
              <List.Item key={place}>{title}</List.Item>
            ))}
          </List.Root>
        </Modal>
      )}
    </>
  );
}
