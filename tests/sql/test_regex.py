import random

import pytest

from dq.backends.resolve import resolve_backend
from dq.sql import build, regex
from dq.sql.errors import Unmeasurable

ATOMS = [
    *"abkK1_ -.é", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\.", r"\n", r"\\", "[a-c]", "[^a]", "[]a]", r"[\d-]",
    "[[:alpha:]]", "[[:^digit:]]", r"[^\W]", r"\pL", r"\p{Greek}", r"\x41", r"\x{212A}", r"\101", r"\Qa.\E", "{",
    "a{,2}", "[&&a]", "😀", r"[^\s\S]",
]  # fmt: skip
ASSERTIONS = ["^", "$", r"\A", r"\z", r"\b"]
REPEATS = ["", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"]
LETTERS = "aAbkK1_ -.\n\\éÉKλ٣😀{]&\v"


def random_pattern(chance, depth=0):
    def piece():
        roll = chance.random()
        if roll < 0.15 and depth < 2:
            opening = chance.choice(["(", "(?:", "(?i:", "(?s:", "(?m:", "(?-i:"])
            return f"{opening}{random_pattern(chance, depth + 1)}|{random_pattern(chance, depth + 1)})"
        return chance.choice(ASSERTIONS if roll > 0.8 else ATOMS)

    flags = chance.choice(["", "", "", "(?i)", "(?m)", "(?s)"])
    return flags + "".join(piece() + chance.choice(REPEATS) for _ in range(chance.randint(1, 3)))


def fixed_shape(chance):
    atoms = chance.choices(["a", "-", "_", "k", "é", r"\d", "[a-b]", "[A-Z_]", ".", r"\\"], k=chance.randint(1, 3))
    return "^" + "".join(atom + chance.choice(["", "", "{2}", "+", "*", "{1,2}"]) for atom in atoms) + "$"


def agree(warehouse, patterns, values):
    rows = ", ".join(f"({index}, {build.text(value).sql('postgres')})" for index, value in enumerate(values))
    warehouse.run(f"CREATE TABLE t (i INTEGER, v TEXT); INSERT INTO t VALUES {rows}")
    with resolve_backend(warehouse.url).reading() as session:
        source = build.table(session.find_named("t").name)
        for pattern in patterns:
            expected = [index for index, value in enumerate(values) if regex.compiled(pattern).search(value)]
            for matches in (session.dialect.matches, session.dialect.quickly_matches):
                query = build.select([build.column("i")], source, matches(build.column("v"), pattern))
                assert sorted(index for (index,) in session.query(query).rows) == expected, pattern


@pytest.mark.slow
def test_random_patterns_get_re2s_verdict(warehouse):
    chance = random.Random(7)
    values = [*LETTERS, *("".join(chance.choices(LETTERS, k=chance.randint(0, 4))) for _ in range(300))]
    values += ["".join(chance.choices("ab-k1_é", k=chance.randint(2, 5))) for _ in range(400)]
    agree(warehouse, [make(chance) for make in (random_pattern, random_pattern, fixed_shape) * 80], values)


def test_counts_past_an_engines_limit_on_repeats(warehouse):
    patterns = ["^a{300}$", "^a{0,300}$", "^a{256,}$", "^(?:a|b){200,600}$", "^(?P<name>a)$"]
    agree(warehouse, patterns, ["a" * length for length in (0, 1, 199, 255, 256, 299, 300, 301, 600, 601)])


@pytest.mark.parametrize("pattern", [r"\bword", "(?m)^a", r"a\C"])
def test_what_an_engine_cannot_do_is_said(pattern):
    with pytest.raises(Unmeasurable, match="RE2"):
        regex.rewritten(pattern, regex.Flavour(escape=chr, lookaround=False))
