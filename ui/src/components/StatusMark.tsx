import { colourOf, type State, STATES } from "../lib/states";

interface Props {
  state: State;
  /** What the status is of, for the tooltip and for screen readers. */
  of?: string;
  size?: number;
  /** Only some checks ran, so a pass is drawn hollow: it does not stand for the contract. */
  partial?: boolean;
}

const HOLLOW = { background: "none", color: "var(--chakra-colors-fg-muted)", border: "1px dashed" };

/** A status in a small square. Grids draw these by the thousand, so it is a plain element. */
export function StatusMark({ state, of, size = 18, partial }: Props) {
  const { label, icon: Icon } = STATES[state];
  const name = of ? `${label}: ${of}` : label;
  const quiet = state === "pass";
  return (
    <span
      role="img"
      aria-label={name}
      title={name}
      style={{
        display: "grid",
        placeItems: "center",
        flex: "none",
        width: size,
        height: size,
        borderRadius: size / 5,
        background: colourOf(state, quiet ? "muted" : "solid"),
        color: colourOf(state, quiet ? "fg" : "contrast"),
        ...(partial && quiet && HOLLOW),
      }}
    >
      <Icon size={size * 0.7} strokeWidth={3} aria-hidden />
    </span>
  );
}
