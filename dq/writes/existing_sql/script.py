"""A task's SQL, cut into statements. It is only ever edited as text, so all the rest runs as it was written."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlglot import Dialect, Token, TokenType, exp
from sqlglot.errors import SqlglotError

from dq.backends.base.backend import Backend
from dq.core.names import TableName
from dq.sql.build import Sql
from dq.writes.existing_sql.parameters import MarkedSql, SqlCall

_MAX_PARSED_TOKENS = 200_000
_OPENINGS = {"BEGIN", "BEGIN TRANSACTION", "BEGIN WORK", "START TRANSACTION"}
_CLOSINGS = {"COMMIT", "COMMIT TRANSACTION", "COMMIT WORK", "END", "END TRANSACTION"}


@dataclass(frozen=True, eq=False)
class Statement:
    source: MarkedSql
    tokens: Sequence[Token]
    tree: Sql | None
    """None if it is not understood."""

    @property
    def text(self) -> str:
        return self.source.text[self.tokens[0].start : self.tokens[-1].end + 1]

    @property
    def words(self) -> list[str]:
        """Each token in capitals. Quotes stay, so that neither a string nor a quoted name passes for a keyword."""
        return [self.source.text[token.start : token.end + 1].upper() for token in self.tokens]

    @property
    def verb(self) -> str:
        return self.tokens[0].text.upper()


@dataclass(frozen=True)
class Edit:
    statement: Statement
    start: int
    end: int
    """The last character that is replaced."""
    text: str


class Script:
    def __init__(self, calls: Sequence[SqlCall], backend: Backend) -> None:
        self.dialect = Dialect.get_or_raise(backend.dialect.name)
        self._sources = [MarkedSql(call, backend.dialect.name, backend.capabilities.paramstyle) for call in calls]
        self.statements: list[Statement] = []
        try:
            self.statements = [each for source in self._sources for each in self._statements_of(source)]
        except SqlglotError:
            self.is_readable = False
        else:
            self.is_readable = True

    @property
    def wrapping(self) -> list[Statement]:
        """A plain BEGIN at the start, and a COMMIT at the end."""
        ends = [(0, _OPENINGS), (-1, _CLOSINGS)] if len(self.statements) > 1 else []
        found = [self.statements[at] for at, known in ends if " ".join(self.statements[at].words) in known]
        # Without its COMMIT, a BEGIN may leave the work undone.
        return found if found and found[-1] is self.statements[-1] else []

    @property
    def body(self) -> list[Statement]:
        wrapping = self.wrapping
        return [statement for statement in self.statements if statement not in wrapping]

    def edited(self, edits: Iterable[Edit]) -> list[SqlCall]:
        texts = {source: source.text for source in self._sources}
        for edit in sorted(edits, key=lambda each: -each.start):
            text = texts[edit.statement.source]
            texts[edit.statement.source] = text[: edit.start] + edit.text + text[edit.end + 1 :]
        return [source.as_call(text) for source, text in texts.items()]

    def name_of(self, table: exp.Table) -> TableName | None:
        """As the engine folds its case. None for a function, a variable or a table on another server."""
        parts = table.parts
        if not (1 <= len(parts) <= 3 and all(isinstance(part, exp.Identifier) for part in parts)):
            return None
        return TableName(*(self.folded(part) for part in reversed(parts)))

    def folded(self, name: Sql) -> str:
        # Where case does not matter, a new table keeps the case that it was written in.
        keeps_case = self.dialect.normalization_strategy.name.startswith("CASE_INSENSITIVE")
        return name.name if keeps_case else self.dialect.normalize_identifier(name.copy()).name

    def means(self, folded: str, stored: str) -> bool:
        """Whether a name from `folded` finds what the catalog has under that name."""
        ignores_case = self.dialect.normalization_strategy.name.startswith("CASE_INSENSITIVE")
        return folded == stored or (ignores_case and folded.casefold() == stored.casefold())

    def _statements_of(self, source: MarkedSql) -> list[Statement]:
        runs = groupby(self.dialect.tokenize(source.text), key=lambda token: token.token_type == TokenType.SEMICOLON)
        cut = [list(run) for is_end, run in runs if not is_end]
        return [Statement(source, tokens, self._parsed(tokens, source.text)) for tokens in cut]

    def _parsed(self, tokens: list[Token], text: str) -> Sql | None:
        if len(tokens) > _MAX_PARSED_TOKENS:
            return None
        # sqlglot warns of each statement that it does not know, though the SQL is fine.
        logging.getLogger("sqlglot").addFilter(_silence)
        try:
            [tree] = self.dialect.parser().parse(tokens, text)
        except (SqlglotError, RecursionError, ValueError):
            return None
        finally:
            logging.getLogger("sqlglot").removeFilter(_silence)
        return None if isinstance(tree, exp.Command) else tree


def _silence(_record: logging.LogRecord) -> bool:
    return False
