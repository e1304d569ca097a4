import { Input, type InputProps } from "@chakra-ui/react";
import { useId } from "react";

/** A text box that offers these values, and accepts any other. */
export function Suggesting({ suggestions, ...rest }: { suggestions: string[] } & InputProps) {
  const id = useId();
  return (
    <>
      <Input list={id} autoComplete="off" {...rest} />
      <datalist id={id}>
        {suggestions.map((suggestion) => (
          <option key={suggestion} value={suggestion} />
        ))}
      </datalist>
    </>
  );
}
