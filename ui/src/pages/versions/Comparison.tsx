import { HStack, Stack } from "@chakra-ui/react";
import { ArrowRight } from "lucide-react";

import { useDiff } from "../../api/contracts";
import { Changes } from "../../components/Changes";
import { Choice } from "../../components/Choice";
import { LineDiff } from "../../components/LineDiff";
import { Loaded } from "../../components/Loaded";
import { Panel } from "../../components/Panel";
import { useUrlState } from "../../lib/useUrlState";

interface Props {
  id: string;
  numbers: number[];
  from: number;
  to: number;
}

export function Comparison({ id, numbers, from, to }: Props) {
  const url = useUrlState();
  const options = numbers.map((number) => ({ value: String(number), label: `v${number}` }));
  const choices = (
    <HStack>
      <Choice
        label="From version"
        w="20"
        options={options}
        value={String(from)}
        onChange={(from) => url.set({ from, to })}
      />
      <ArrowRight size={16} aria-hidden />
      <Choice label="To version" w="20" options={options} value={String(to)} onChange={(to) => url.set({ from, to })} />
    </HStack>
  );
  return (
    <Panel title={`From v${from} to v${to}`} actions={choices}>
      <Loaded query={useDiff(id, from, to)} what="the changes">
        {(diff) => (
          <Stack gap="3">
            <Changes diff={diff} />
            {diff.lines && <LineDiff text={diff.lines} />}
          </Stack>
        )}
      </Loaded>
    </Panel>
  );
}
