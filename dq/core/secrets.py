"""Keeping secrets out of text that people will read."""

from __future__ import annotations

import re
from urllib.parse import quote, quote_plus

MASK = "***"
# Masking a shorter value wherever it occurs would garble messages, and so give it away.
_SHORTEST_SECRET = 4
_URL_PASSWORD = re.compile(r"(://[^\s:/]*:)\S+@")
_KEYED_SECRET = re.compile(r"((?:password|passwd|pwd|token|secret|private_key|credentials_base64)=)[^\s&;]+", re.I)
_known: set[str] = set()


def remember(secret: str | None) -> None:
    """Have `redact` hide this value from now on, in its URL-encoded forms too."""
    if secret and len(secret) >= _SHORTEST_SECRET:
        _known.update({secret, quote(secret, safe=""), quote_plus(secret)})


def mask_url(url: str) -> str:
    """Mask a single URL, whose password may contain any character. The result is the same in every process."""
    return _KEYED_SECRET.sub(rf"\1{MASK}", re.sub(r"(://[^:/]*:).*@", rf"\1{MASK}@", url, flags=re.DOTALL))


def redact_url(url: str) -> str:
    """The URL as it may be shown: without its query, where drivers take secrets by any name."""
    address, has_query, _ = redact(mask_url(url)).partition("?")
    return f"{address}?{MASK}" if has_query else address


def redact(text: str) -> str:
    """The text without remembered secrets, passwords in URLs or `password=` pairs."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return without_passwords(text)


def without_passwords(text: str) -> str:
    """For text that identifies something. Unlike `redact`, it gives the same whichever secrets a process has met."""
    return _KEYED_SECRET.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}@", text))
