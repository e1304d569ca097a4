import { Button, Flex, Text } from "@chakra-ui/react";
import { Columns3, Plus } from "lucide-react";

import { Choice } from "../../../components/Choice";
import { Empty } from "../../../components/Empty";
import { Pager } from "../../../components/Pager";
import { plural } from "../../../lib/format";
import { usePageOf } from "../../../lib/usePage";
import { filledIn, useEditing, useLiveColumns, useUndeclaredColumns } from "../editing";
import { InheritedColumns } from "../Inherited";
import { ColumnTable } from "./ColumnTable";

export function Columns() {
  const { draft, edit, backend } = useEditing();
  const { data: live, error } = useLiveColumns();
  const [indexes, page] = usePageOf([...draft.columns.keys()], 25);
  const missing = useUndeclaredColumns();

  function add(added: { name: string; logical_type: string }[]) {
    const columns = [...draft.columns, ...added.map(({ name, logical_type }) => ({ name, logical_type }))];
    edit({ columns });
    page.reveal(draft.columns.length);
  }

  return (
    <>
      <Flex gap="2" wrap="wrap" align="center">
        {missing.length > 0 && (
          <>
            <Choice
              label="Add a column of the table"
              none="Add a column of the table…"
              w="60"
              options={missing.map(({ name, type }) => ({ value: name, label: `${name} (${type})` }))}
              value=""
              onChange={(chosen) => add(missing.filter(({ name }) => name === chosen))}
            />
            <Button variant="outline" onClick={() => add(missing)}>
              Add {missing.length > 1 && "all "}
              {plural(missing.length, "column")}
            </Button>
          </>
        )}
        <Button variant="outline" onClick={() => add([{ name: "", logical_type: "string" }])}>
          <Plus /> Add a column by name
        </Button>
        <Text color="fg.muted">
          {error && `The table's columns could not be listed. ${error.message}`}
          {live?.length === 0 &&
            `${backend} has no table ${filledIn(draft.dataset ?? "", draft)}. Pick another backend to list columns and try rules.`}
        </Text>
      </Flex>
      {indexes.length ? (
        <div>
          <ColumnTable indexes={indexes} />
          <Pager page={page} total={draft.columns.length} />
        </div>
      ) : (
        <Empty icon={Columns3} title="No columns are declared">
          Pick a backend and a dataset, then add its columns. A declared column has its type checked.
        </Empty>
      )}
      <InheritedColumns />
    </>
  );
}
