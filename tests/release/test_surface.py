"""Programs written against a release keep working: nothing in surface.txt may go or change.

After adding to the surface, run `python -m tests.release.test_surface`, which only ever adds lines.
"""

import dataclasses
import inspect
from enum import Enum
from functools import partial
from pathlib import Path

import dq
from docs.generate import every_command
from dq.core.options import OPTIONS
from dq.core.report import Result
from dq.rules import registry
from dq.web.app import create_app

LISTED = Path(__file__).with_name("surface.txt")
MEMBERS = {
    "Contract": ["load", "id", "version", "ref", "owner", "dataset"],
    "Report": ["status", "to_dict", "from_dict", "contract", "counts", "problems", "summary"],
}


def arguments(name, value):
    # A class is listed by its `__init__`: which method gives a class's own signature depends on the Python version.
    function = partial(value.__init__, None) if isinstance(value, type) else value
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        plain = isinstance(parameter.default, str | int | None)
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}" if plain else "=…"
        place = f" at {position}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({'**' * (parameter.kind is parameter.VAR_KEYWORD)}{parameter.name}{default}){place}"


def fields(schema, models, path):
    """The paths to the fields of a request or an answer, through lists and unions."""
    schema = models.get(schema.get("$ref", "").rpartition("/")[2], schema)
    for inner in [*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]:
        if isinstance(inner, dict):
            yield from fields(inner, models, path)
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from fields(inner, models, f"{path}.{name}")


def routes():
    api = create_app().openapi()
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            yield route
            yield from (f"{route} {given['name']}" for given in operation.get("parameters", ()))
            for part, message in (
                ("body", operation.get("requestBody", {})),
                ("answer", operation["responses"]["200"]),
            ):
                schema = message.get("content", {}).get("application/json", {}).get("schema", {})
                yield from fields(schema, api["components"]["schemas"], f"{route} {part}")


def surface():
    for name in dq.__all__:
        value = getattr(dq, name)
        yield f"dq.{name}"
        if name in MEMBERS:
            has = {*dir(value), *(field.name for field in dataclasses.fields(value))}
            yield from (f"dq.{name}.{member}" for member in MEMBERS[name] if member in has)
        elif isinstance(value, type) and issubclass(value, Enum):
            yield from (f"dq.{name}.{member.name} = {member.value!r}" for member in value)
        elif not (isinstance(value, type) and issubclass(value, Exception)):
            yield from arguments(f"dq.{name}", value)
    for name in dq.testing.__all__:
        yield from (f"dq.testing.{name}", *arguments(f"dq.testing.{name}", getattr(dq.testing, name)))
    yield from (f"dq.Report.{field.name}" for field in dataclasses.fields(dq.Report))
    yield from (f"result {field.name}" for field in dataclasses.fields(Result))
    for words, command in every_command().items():
        yield f"command {words}"
        flags = (p.opts + p.secondary_opts for p in command.params if p.param_type_name == "option")
        yield from (f"command {words} {flag}" for spellings in flags for flag in spellings)
    yield from routes()
    yield from (f"option {name}" for option in OPTIONS for name in (option.name, *option.aliases))
    for name, rule in registry.rules().items():
        yield from (f"rule {name} {parameter}" for parameter in registry.parameters(rule))


def listed():
    return set(LISTED.read_text(encoding="utf-8").splitlines())


def test_nothing_that_was_released_is_gone():
    assert sorted(listed() - set(surface())) == []


def test_nothing_becomes_public_by_accident():
    assert sorted(set(surface()) - listed()) == []


if __name__ == "__main__":
    LISTED.write_text("".join(f"{line}\n" for line in sorted(listed() | set(surface()))), encoding="utf-8")
