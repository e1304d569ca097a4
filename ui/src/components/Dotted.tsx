import { Fragment } from "react";

/** A check's name, which wraps at its dots rather than inside a word. */
export function Dotted({ name }: { name: string }) {
  return (
    <span>
      {name.split(/(?<=\.)/).map((part, index) => (
        <Fragment key={index}>
          {index > 0 && <wbr />}
          {part}
        </Fragment>
      ))}
    </span>
  );
}
