"""Taking values out of a message. `names` are the case-folded names of columns and tables, which may be shown."""

from __future__ import annotations

import re
from collections.abc import Collection

from dq.core.error_words import ERROR_WORDS
from dq.core.secrets import MASK

WORD = re.compile(r"\w+")
# As `repr` writes text. A message may have been cut short before the closing quote.
_REPR = re.compile(r"""(?<!\w)b?(?P<quote>["'])(?P<inside>(?:\\.|(?!(?P=quote)).)*)(?:(?P=quote)|$)""", re.MULTILINE)
_OPENING_QUOTE = re.compile(r"""(?<!\w)b?["'`]""")
_SAYS_NAME = re.compile(
    r"\b(?:backend|columns?|constraint|database|exclude|index|mean|mode|named|option|relation|role|schema|select"
    r"|sequence|table|type|user|view) $",
    re.IGNORECASE,
)
# The advice in dq's own messages, which is of no use without the option's value.
_ADVICE = re.compile(r"""\b(?:on_rerun=["'](?:add|skip|refuse)|on_fail=["'](?:fail|warn|quarantine))["']$""")
_SEVERAL_MASKS = re.compile(rf"{re.escape(MASK)}(?:[^\w*]*{re.escape(MASK)})+")


def without_quoted_values(message: str, names: Collection[str]) -> str:
    """For a message of dq's own, which puts every value in quotes."""

    def shown(quoted: re.Match[str]) -> str:
        if quoted["inside"].isalpha() and _ADVICE.search(message, max(quoted.start() - 20, 0), quoted.end()):
            return quoted[0]
        is_plain = all(_is_known(word, names) for word in WORD.findall(quoted["inside"]))
        return quoted[0] if is_plain or _is_name(message, quoted.start(), quoted["inside"], names) else MASK

    return _REPR.sub(shown, message)


def only_known_words(message: str, names: Collection[str]) -> str:
    """For a message from elsewhere, which may have a value anywhere, in quotes or not."""
    parts, at = [], 0
    while opening := _OPENING_QUOTE.search(message, at):
        parts.append(_known_words(message[at : opening.start()], names))
        quote, start = opening[0][-1], opening.end()
        end = message.find(quote, start)
        if end >= 0 and _is_name(message, opening.start(), message[start:end], names):
            parts.append(message[opening.start() : end + 1])
        else:
            # The value may have quotes of its own, so it may reach as far as the last.
            end = message.rfind(quote, start) if end >= 0 else len(message)
            parts.append(MASK)
        at = end + 1
    return _SEVERAL_MASKS.sub(MASK, "".join([*parts, _known_words(message[at:], names)]))


def _known_words(text: str, names: Collection[str]) -> str:
    return WORD.sub(lambda word: word[0] if _is_known(word[0], names) else MASK, text)


def _is_known(word: str, names: Collection[str]) -> bool:
    return word.casefold() in ERROR_WORDS or word.casefold() in names


def _is_name(message: str, start: int, quoted: str, names: Collection[str]) -> bool:
    return quoted.casefold() in names or bool(_SAYS_NAME.search(message[max(start - 20, 0) : start]))
