"""How much one request may ask for."""

from __future__ import annotations

from typing import Annotated, Any

from fastapi import Query, Request
from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.types import Message

BODY_MIB = 8
PAGE = 10_000
GRID_RUNS = 200
INCIDENTS = 200
IDS = 100_000
TEXT = 2_000
LARGEST_INT = 2**63 - 1
# Someone is waiting, and had rather be told that a file is in use.
LOCK_WAIT_S = 3.0

PageSize = Annotated[int, Query(ge=0, le=PAGE)]
Offset = Annotated[int, Query(ge=0, le=LARGEST_INT - PAGE)]


class BoundedRequest(Request):
    """A request whose body is refused as soon as it passes the limit, and whose text any database can store."""

    def __init__(self, request: Request) -> None:
        received = 0

        async def receive() -> Message:
            nonlocal received
            message = await request.receive()
            received += len(message.get("body", b""))
            _refuse_body_of(received)
            return message

        super().__init__(request.scope, receive)
        _refuse_body_of(int(self.headers.get("content-length") or 0))
        for name, text in [*self.path_params.items(), *self.query_params.multi_items()]:
            if "\0" in text:
                raise HTTPException(400, f"{name} contains a NUL character. Remove it.")
            if len(text) > TEXT:
                raise HTTPException(400, f"{name} is longer than the limit of {TEXT:,} characters.")

    async def json(self) -> Any:
        body = await self.body()
        if b"\\u0000" in body.replace(b"\\\\", b""):
            raise HTTPException(400, "The body contains a NUL character. Remove it.")
        try:
            # Unlike Python's own, this parser refuses half surrogates and bounds the nesting.
            return from_json(body, allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"The body is not valid JSON: {error}.") from None


def _refuse_body_of(size: int) -> None:
    if size > BODY_MIB * 2**20:
        raise HTTPException(400, f"The request's body is larger than the limit of {BODY_MIB} MiB.")
