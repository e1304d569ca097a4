import { createSystem, defaultConfig, defineConfig } from "@chakra-ui/react";

const STEPS = [50, 100, 200, 300, 400, 500, 600, 700, 800, 900, 950];

/** A colour's shades, from each step's lightness and chroma. */
function scale(hue: number, lightness: number[], chroma: number[]) {
  return Object.fromEntries(STEPS.map((step, i) => [step, { value: `oklch(${lightness[i]} ${chroma[i]} ${hue})` }]));
}

function byMode(light: string, dark: string) {
  return { value: { _light: `{colors.${light}}`, _dark: `{colors.${dark}}` } };
}

/** What Chakra needs of a `colorPalette`, and `mark`: a shade for charts that shows on the page's background. */
function palette(colour: string, solid = 600, contrast = "white") {
  return {
    solid: { value: `{colors.${colour}.${solid}}` },
    contrast: { value: `{colors.${contrast}}` },
    fg: byMode(`${colour}.700`, `${colour}.300`),
    subtle: byMode(`${colour}.100`, `${colour}.900`),
    muted: byMode(`${colour}.200`, `${colour}.800`),
    emphasized: byMode(`${colour}.300`, `${colour}.700`),
    border: byMode(`${colour}.300`, `${colour}.700`),
    focusRing: byMode(`${colour}.600`, `${colour}.300`),
    mark: byMode(`${colour}.600`, `${colour}.400`),
  };
}

const fontStack = { value: '"Inter Variable", system-ui, sans-serif' };
const small = { slots: [], defaultVariants: { size: "sm" } };

// The blues and greys are those of Airflow 3's own pages.
const config = defineConfig({
  globalCss: {
    html: { colorPalette: "brand" },
    body: { fontSize: "sm" },
    // Inter would draw "->" as an arrow, and raise the @ in a pattern.
    "body, input, select, textarea, button": { fontVariantLigatures: "no-contextual" },
    "*::placeholder": { color: "fg.muted" },
    ":where(a, summary, [tabindex='0']):focus-visible": { outline: "2px solid {colors.brand.focusRing}" },
  },
  theme: {
    tokens: {
      fonts: { body: fontStack, heading: fontStack },
      colors: {
        black: { value: "oklch(0.23185 0.0323 266.44)" },
        brand: scale(
          258,
          [0.98, 0.962, 0.923, 0.865, 0.705, 0.575, 0.469, 0.399, 0.324, 0.259, 0.179],
          [0.006, 0.012, 0.023, 0.039, 0.066, 0.08, 0.084, 0.084, 0.072, 0.062, 0.05],
        ),
        gray: scale(
          252,
          [0.985, 0.955, 0.915, 0.85, 0.75, 0.63, 0.45, 0.35, 0.28, 0.18, 0.11],
          [0.004, 0.006, 0.01, 0.016, 0.025, 0.042, 0.055, 0.045, 0.035, 0.03, 0.025],
        ),
      },
    },
    semanticTokens: {
      colors: {
        bg: { panel: byMode("white", "black"), subtle: byMode("gray.50", "gray.900") },
        border: { DEFAULT: byMode("gray.200", "gray.700") },
        fg: { link: byMode("blue.700", "blue.300"), error: byMode("red.700", "red.300") },
        brand: palette("brand"),
        pass: { ...palette("green", 700), mark: byMode("green.600", "green.500") },
        warn: {
          ...palette("yellow", 400, "black"),
          fg: byMode("yellow.800", "yellow.300"),
          mark: byMode("yellow.400", "yellow.400"),
        },
        fail: palette("red"),
        error: palette("purple"),
        overdue: palette("orange", 400, "black"),
        idle: palette("gray"),
      },
    },
    recipes: {
      button: { defaultVariants: { size: "sm" } },
      input: { defaultVariants: { size: "sm" } },
      link: { variants: { variant: { plain: { color: "fg.link" } } } },
    },
    slotRecipes: { table: small, nativeSelect: small, checkbox: small, tagsInput: small },
  },
});

export const system = createSystem(defaultConfig, config);
