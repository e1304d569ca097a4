import { Span, Text } from "@chakra-ui/react";

import { asText, sentence } from "../../../lib/format";
import { filledIn, useEditing } from "../editing";

export function ParameterList({ params }: { params: Record<string, unknown> }) {
  const { draft } = useEditing();
  return (
    <Text lineClamp="2" overflowWrap="anywhere">
      {Object.entries(params).map(([name, value]) => {
        const written = [value].flat().map(asText).join(", ");
        const here = filledIn(written, draft);
        return (
          <Span key={name} mr="3">
            <Span color="fg.muted">{sentence(name)}</Span> {written}
            {here !== written && <Span color="fg.muted"> (here: {here})</Span>}
          </Span>
        );
      })}
    </Text>
  );
}
