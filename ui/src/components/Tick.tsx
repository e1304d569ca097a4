import { Checkbox } from "@chakra-ui/react";

interface Props {
  label: string;
  showLabel?: boolean;
  checked: boolean | "indeterminate";
  disabled?: boolean;
  onChange: (checked: boolean) => void;
}

export function Tick({ label, showLabel = false, checked, disabled, onChange }: Props) {
  return (
    <Checkbox.Root
      checked={checked}
      disabled={disabled}
      onCheckedChange={(to) => onChange(to.checked === true)}
      verticalAlign="middle"
    >
      <Checkbox.HiddenInput />
      <Checkbox.Control borderColor="gray.500" />
      <Checkbox.Label srOnly={!showLabel}>{label}</Checkbox.Label>
    </Checkbox.Root>
  );
}
