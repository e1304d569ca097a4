"""Writes the manual's reference tables from the code. Run it as `python -m docs.generate`."""

import inspect
import re
from pathlib import Path

import typer

from dq.backends.registry import BUILT_IN
from dq.cli.main import COMMANDS, build
from dq.core import limits
from dq.rules import registry
from dq.rules.base import Rule, Tolerances

DOCS = Path(__file__).parent
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def _parameters(model, but=()):
    schema = model.model_json_schema()
    for name, field in schema["properties"].items():
        if name not in but:
            default = field.get("default")
            usual = "needed" if name in schema.get("required", ()) else "" if default is None else f"`{default}`"
            choices = f" One of {', '.join(f'`{choice}`' for choice in field['enum'])}." if "enum" in field else ""
            yield f"`{name}`", usual, field.get("description", "") + choices


def rules():
    shared = registry.parameters(Rule) + registry.parameters(Tolerances)
    sections = []
    for name, rule in sorted(registry.rules().items()):
        own = list(_parameters(rule, but=shared))
        table = "\n" + _table(["parameter", "default", "meaning"], own) if own else ""
        sections.append(f"### `{name}`\n\n{inspect.cleandoc(rule.__doc__)}\n{table}")
    return "\n".join(sections)


def shared_parameters():
    fields = {**Rule.model_fields, **Tolerances.model_fields}
    return _table(["parameter", "meaning"], [(f"`{field.alias}`", field.description) for field in fields.values()])


def leaves(group, path=("dq",)):
    """Each command with its words."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaves(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def every_command():
    return dict(leaves(typer.main.get_command(build(list(COMMANDS)))))


def commands():
    sections = []
    for words, command in every_command().items():
        arguments = [(p.metavar or p.name).upper() for p in command.params if p.param_type_name == "argument"]
        flags = [
            (", ".join(f"`{flag}`" for flag in p.opts + p.secondary_opts), p.help or "")
            for p in command.params
            if p.param_type_name == "option"
        ]
        table = "\n" + _table(["flag", "meaning"], flags) if flags else ""
        sections.append(f"## `{' '.join([words, *arguments])}`\n\n{inspect.cleandoc(command.help)}\n{table}")
    return "\n".join(sections)


def sizes():
    return _table(
        ["what", "limit"],
        [
            ("a contract's file", f"{limits.CONTRACT_BYTES:,} bytes"),
            ("its nesting", f"{limits.CONTRACT_NESTING} levels"),
            ("its keys and values, with aliases expanded", f"{limits.CONTRACT_VALUES:,}"),
            ("its checks", f"{limits.CONTRACT_CHECKS:,}"),
            ("the contracts that it extends, directly or not", f"{limits.CONTRACT_BASES}"),
            ("a dbt manifest that is imported", f"{limits.DBT_MANIFEST_BYTES:,} bytes"),
            ("one condition or query", f"{limits.SQL_CHARACTERS:,} characters"),
            ("a number in a rule", f"{limits.NUMBER_DIGITS} digits"),
            ("groups of one `groupBy`", f"{limits.GROUPS:,}"),
            ("categories of a column whose shares `drift` records", f"{limits.CATEGORIES:,}"),
            ("distinct keys that `referentialIntegrity` looks up on another connection", f"{limits.REMOTE_KEYS:,}"),
            ("a sample's cell", f"{limits.SAMPLE_CELL_CHARACTERS:,} characters; a longer one is cut and ends in …"),
        ],
    )


def capabilities():
    def row(warehouse):
        can = warehouse.load().capabilities
        flags = (can.transactions, can.transactional_ddl, can.locks, can.parallel_reads)
        return (
            f"`{warehouse.kind}`",
            ", ".join(sorted(can.write_modes)) or "none",
            *("yes" if flag else "no" for flag in flags),
            ", ".join(sorted(can.nested_access)) or "none",
            f"{can.max_name_bytes:,}",
        )

    header = ["backend", "write modes", "transactions", "transactional DDL", "locks", "parallel reads"]
    return _table([*header, "nested columns", "longest table name, in bytes"], map(row, BUILT_IN))


def pages():
    makers = {maker.__name__: maker for maker in (rules, shared_parameters, commands, sizes, capabilities)}
    texts = {page: page.read_text(encoding="utf-8") for page in DOCS.glob("*.md")}
    return {page: GENERATED.sub(lambda m: m[1] + makers[m[2]]() + m[3], text) for page, text in texts.items()}


if __name__ == "__main__":
    for page, text in pages().items():
        if text != page.read_text(encoding="utf-8"):
            page.write_text(text, encoding="utf-8")
