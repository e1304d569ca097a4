import { useBackends, useTables } from "../../api/warehouse";
import { Choice } from "../../components/Choice";
import { Labelled } from "../../components/Labelled";
import { Suggesting } from "../../components/Suggesting";

export function BackendField({ value, onChange }: { value: string; onChange: (backend: string) => void }) {
  const { data: backends = [], error } = useBackends();
  return (
    <Labelled label="Backend" help={error?.message}>
      <Choice options={backends.map(({ name }) => name)} value={value} onChange={onChange} />
    </Labelled>
  );
}

interface Props {
  label: string;
  backend: string;
  value: string;
  help?: string;
  onChange: (table: string) => void;
}

export function TableField({ label, backend, value, help, onChange }: Props) {
  const { data: tables = [], error } = useTables(backend);
  return (
    <Labelled label={label} required help={error ? `Its tables could not be listed. ${error.message}` : help}>
      <Suggesting
        suggestions={tables}
        placeholder="Pick or type a table"
        value={value}
        onChange={({ target }) => onChange(target.value)}
      />
    </Labelled>
  );
}
