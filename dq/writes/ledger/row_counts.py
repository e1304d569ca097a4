"""What the ledger's row counts say about rows that are no longer there as they were written.

An edit leaves a table's row count alone, and a DELETE lowers it. A loss is put down to one write only if no other
writes could account for it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from dq.writes.ledger.table import Entry

_MAX_SUMS = 100_000


def current_entries(entries: Sequence[Entry]) -> list[Entry]:
    """Each write's last entry, in the order of commits."""
    last = {entry.write_id: entry for entry in entries}
    return [entry for entry in entries if not entry.write_id or last[entry.write_id] is entry]


class RowCounts:
    def __init__(self, entries: Sequence[Entry], write: Entry, table_rows: int) -> None:
        """`write` is the entry in question, and `table_rows` the table's row count now."""
        self._entries = entries
        self._write = write
        self._table_rows = table_rows
        self._start = _start_of_count(entries, write)
        self.lost = self._lost_between(self._start, None, table_rows)
        """How many rows have gone since the write, less any that others added; None if it took no count."""

    def only_others_remain(self, intact: Collection[Entry]) -> bool:
        """Whether the table has no more rows than the writes whose rows were seen in it."""
        return self._table_rows <= sum(entry.rows for entry in intact if entry != self._write)

    def is_total_of_other_writes(self) -> bool:
        """Whether the table has exactly as many rows as all the other writes added."""
        others = (entry for entry in current_entries(self._entries) if entry.write_id != self._write.write_id)
        return self._table_rows == sum(entry.rows for entry in others)

    def prove_deleted(self, rows: int, intact: Collection[Entry]) -> bool:
        """Whether the loss is exactly `rows` more than the other writes that were not seen can have lost."""
        suspects = self._suspects(intact)
        older = sum(entry.rows for entry in suspects if entry.number < self._start.number)
        others = sum(entry.rows for entry in suspects) - min(older, self._lost_earlier())
        return rows > 0 and self.lost == rows + others

    def suggest_deleted(self, intact: Collection[Entry]) -> bool:
        """Whether, if each write was deleted whole or not at all, this one must be among those that were."""
        if self.lost is None or self.lost < self._write.rows:
            return False
        sizes, lost_earlier = [], self._lost_earlier()
        for entry in self._suspects(intact):
            if entry.number < self._start.number and entry.rows <= lost_earlier:
                lost_earlier -= entry.rows
            else:
                sizes.append(entry.rows)
        sums = _sums_up_to(self.lost, sizes)
        return sums is not None and self.lost - self._write.rows in sums and self.lost not in sums

    def _suspects(self, intact: Collection[Entry]) -> list[Entry]:
        """The other writes whose rows were not all seen. Each was edited or deleted."""
        cleared = {self._write.number, *(entry.number for entry in intact)}
        return [entry for entry in current_entries(self._entries) if entry.number not in cleared]

    def _lost_earlier(self) -> int:
        first = next((entry for entry in self._entries if entry.table_rows is not None), self._start)
        return max(0, self._lost_between(first, self._start, self._start.table_rows or 0) or 0)

    def _lost_between(self, start: Entry, end: Entry | None, rows_at_end: int) -> int | None:
        if start.table_rows is None:
            return None
        between = (e for e in self._entries if e.number > start.number and (end is None or e.number <= end.number))
        return start.table_rows + sum(entry.added - entry.found_deleted for entry in between) - rows_at_end


def _start_of_count(entries: Sequence[Entry], write: Entry) -> Entry:
    """The entry to count from. A rerun knows that rows were deleted but not when, so it may go back to their write."""
    previous: dict[int, Entry] = {}
    last: dict[str, Entry] = {}
    for entry in entries:
        if entry.found_deleted and entry.write_id in last:
            previous[entry.number] = last[entry.write_id]
        last[entry.write_id] = entry
    start = write
    for number in sorted(previous, reverse=True):
        if previous[number].number < start.number < number:
            start = previous[number]
    return start


def _sums_up_to(limit: int, sizes: Iterable[int]) -> set[int] | None:
    """Every total that some of the sizes add up to; None if there are too many to tell anything by."""
    sums = {0}
    for size in sizes:
        sums |= {total + size for total in sums if total + size <= limit}
        if len(sums) > _MAX_SUMS:
            return None
    return sums
