"""A contract together with its bases and its variables' values, as one parsed document."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from dq.contracts import folder
from dq.contracts.model import Check
from dq.contracts.parse import inheritance, keys, variables
from dq.contracts.parse.document import ParsedDocument, load_document, own_object, parse_document
from dq.contracts.parse.notes import ContractRefused, Problem, Reading
from dq.contracts.parse.sql_variables import Variable
from dq.contracts.parse.yaml_text import Block, line_of
from dq.core import limits
from dq.core.errors import ContractError
from dq.core.report import Skipped

_KEY = "extends"


@dataclass(frozen=True)
class Base:
    file: folder.ContractFile
    text: str
    line: int
    """Of the `extends` that leads to it, in the contract that is being read."""


@dataclass(frozen=True)
class _Header:
    document: Block
    extends: tuple[str, ...]
    line: int
    defaults: Mapping[str, str | None]


@dataclass(frozen=True)
class Context:
    """Everything outside its own text that a contract's meaning depends on."""

    bases: tuple[Base, ...] = ()
    """Each after those that it extends."""
    declared: tuple[tuple[str, str | None], ...] = ()
    variables: tuple[Variable, ...] = ()
    written: Block = field(default_factory=Block, compare=False, repr=False)
    """Its own YAML, which had to be read to find the rest."""


def context_of(text: str, source: str | Path) -> Context:
    """As the files and the environment are now. Raises `ContractRefused` for a missing base or a cycle."""
    header = (_file_header if isinstance(source, Path) else _header)(text, str(source))
    file = folder.ContractFile.at(source) if isinstance(source, Path) else None
    bases: dict[Path, Base] = {}

    def gather(refs: tuple[str, ...], beside: Path | None, chain: tuple[str, ...]) -> None:
        for ref in refs:
            found = folder.find(ref, beside)
            # With no version, a ref to an id in the chain is a cycle as soon as that version is the newest.
            if found.ref in chain or ref in (each.partition("@")[0] for each in chain):
                raise ContractError(f"`{_KEY}` goes in a circle: {' -> '.join((*chain, ref))}. Remove one of them.")
            if len(chain) + len(bases) > limits.CONTRACT_BASES:
                raise ContractError(f"It extends more than the limit of {limits.CONTRACT_BASES} contracts.")
            if found.path not in bases:
                folder.require_unambiguous(found)
                base_text = folder.read_text(found.path)
                gather(_file_header(base_text, str(found.path)).extends, found.path, (*chain, found.ref))
                bases[found.path] = Base(found, base_text, header.line)

    own = file.ref if file else str(header.document.get("id") or header.document.get("name"))
    with _at_extends(str(source), header.line):
        gather(header.extends, source if isinstance(source, Path) else None, (own,))
    headers = [*(_file_header(base.text, str(base.file.path)) for base in bases.values()), header]
    defaults = {name: default for each in headers for name, default in each.defaults.items()}
    return Context(
        tuple(bases.values()), tuple(defaults.items()), variables.with_environment(defaults), header.document
    )


def resolve(source: str, context: Context) -> tuple[ParsedDocument, Block]:
    """The contract with all that it inherits, and its own document with only the variables filled in."""
    own = _filled(source, context)
    document, skipped = own, list(_unknown_base(own))
    origins: dict[str, str] = {}
    for base in reversed(context.bases):
        with _at_extends(source, base.line):
            parsed = _parsed_base(replace(base, line=1), context.declared, context.variables)
        dataset, table = parsed.datasets[0], own_object(parsed.document)
        names = {dataset.name, dataset.table, str(table.get("name") or dataset.name)}
        shared = inheritance.shared_part(parsed.document, table, names)
        if isinstance(document.get("schema") or [], list):
            document = inheritance.extended(
                document, own_object(document), inheritance.inherited(shared, base.file.ref, base.line)
            )
        origins = {_signature(check): base.file.ref for check in dataset.checks} | origins
        skipped += [
            Skipped(f"{base.file.id}.{key}", f"`{key}` is not read, in {base.file.ref}.")
            for key in parsed.document.keys() - keys.DOCUMENT
        ]
    parsed = parse_document(document, source)
    if context.bases:
        main, *others = parsed.datasets
        main = replace(main, checks=tuple(_with_origin(check, origins) for check in main.checks))
        parsed = parsed._replace(datasets=(main, *others))
    return parsed._replace(skipped=(*parsed.skipped, *skipped)), own


def _header(text: str, source: str) -> _Header:
    document = load_document(text, source)
    reading = Reading(standard=True)
    custom = [item for item in reading.entries(document, "customProperties") if item.get("property") == _KEY]
    if len(custom) + (_KEY in document) > 1:
        reading.refuse(f"`{_KEY}` is stated twice. Keep one, with a list of refs.", custom[-1])
    entry, key = (custom[0], "value") if custom else (document, _KEY)
    stated = [] if any(_unknown_base(document)) else entry.get(key) or []
    refs = stated if isinstance(stated, list) else [stated]
    if not all(isinstance(ref, str) for ref in refs):
        reading.refuse(f"`{_KEY}` takes a contract's ref, such as base@v1, or a list of them.", entry, key)
    defaults = variables.declared_in(reading, document)
    if reading.problems and (refs or defaults or document.keys() & {_KEY, "vars"}):
        raise ContractRefused(source, reading.problems)
    return _Header(document, tuple(map(str, refs)), line_of(entry, key), defaults)


_file_header = lru_cache(maxsize=2048)(_header)


def _unknown_base(document: Block) -> Iterator[Skipped]:
    """A custom property `extends` that is no ref was written for another tool, and does not stop the contract."""
    stated = Reading(standard=True).custom(document).get(_KEY)
    refs = stated if isinstance(stated, list) else [stated]
    if stated and not all(isinstance(ref, str) and ("@v" in ref or folder.is_id(ref)) for ref in refs):
        yield Skipped(_KEY, f"The custom property `{_KEY}` is not a contract's ref, such as base@v1.")


def _filled(source: str, context: Context) -> Block:
    """With no `vars`, braces are text like any other."""
    if not context.declared:
        return context.written
    reading = Reading(standard=True)
    filler = variables.Filler(reading, dict(context.declared), {each.name: each for each in context.variables})
    filled = filler.filled(context.written)
    if reading.problems:
        raise ContractRefused(source, reading.problems)
    return filled


@lru_cache(maxsize=256)
def _parsed_base(
    base: Base, declared: tuple[tuple[str, str | None], ...], values: tuple[Variable, ...]
) -> ParsedDocument:
    source = str(base.file.path)
    context = Context((), declared, values, _file_header(base.text, source).document)
    parsed = parse_document(_filled(source, context), source)
    if parsed.version != base.file.version:
        raise ContractError(f"{source} says that it is version {parsed.version}. Make it agree with its name.")
    if len(parsed.datasets) > 1:
        raise ContractError(f"{base.file.ref} describes several tables. Move what is shared to a contract of one.")
    return parsed


@contextmanager
def _at_extends(source: str, line: int) -> Iterator[None]:
    try:
        yield
    except ContractRefused as refusal:
        problems = [f"A base does not load. {refusal.source}:{each.line}: {each.message}" for each in refusal.problems]
        raise ContractRefused(source, [Problem(line, message) for message in problems]) from None
    except ContractError as error:
        raise ContractRefused(source, [Problem(line, str(error))]) from None


def _signature(check: Check) -> str:
    return repr((check.rule_name, check.columns, check.params))


def _with_origin(check: Check, origins: Mapping[str, str]) -> Check:
    """A column that is stated again has checks of its own beside those of the base."""
    is_restated = isinstance(check.entry, Block) and check.entry.overrides
    return replace(check, inherited_from=origins.get(_signature(check))) if is_restated else check
