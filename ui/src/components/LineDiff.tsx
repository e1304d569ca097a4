import { Box } from "@chakra-ui/react";

const COLORS: Record<string, string> = { "+": "pass.subtle", "-": "fail.subtle", "@": "bg.muted" };

/** A unified diff, without the two lines that name its files. */
export function LineDiff({ text }: { text: string }) {
  return (
    <Box
      role="region"
      aria-label="Changed lines"
      tabIndex={0}
      borderWidth="1px"
      rounded="md"
      maxH="sm"
      overflow="auto"
      fontFamily="mono"
      fontSize="xs"
    >
      {text
        .split("\n")
        .slice(2)
        .map((line, index) => (
          <Box key={index} px="3" whiteSpace="pre-wrap" overflowWrap="anywhere" bg={COLORS[line.charAt(0)]}>
            {line}
          </Box>
        ))}
    </Box>
  );
}
