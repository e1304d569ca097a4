"""What every route except `health` goes through: sign-in, size limits, a limit on concurrency, and error handling."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict

from dq.web.auth import admit
from dq.web.errors import as_http
from dq.web.host import User
from dq.web.limits import BoundedRequest

LIVE = "live"
"""Tags a route that waits for a warehouse."""


class Answer(BaseModel):
    """Every field is in the answer, so the schema marks those with a default as present too."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Problem(Answer):
    detail: str


class Workers:
    """Limits how many requests run at once, since handlers share 40 threads with Airflow's own routes."""

    def __init__(self) -> None:
        self.live = anyio.Semaphore(4)
        self.stored = anyio.Semaphore(8)


class GuardedRoute(APIRoute):
    """FastAPI parses the body before it calls a dependency, so the user is admitted here, ahead of both."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            workers: Workers = request.app.state.workers
            try:
                request.state.dq_user = await admit(request)
                request = BoundedRequest(request)
                # Read first, so that a slow upload does not occupy a worker.
                await request.body()
                async with workers.live if LIVE in self.tags or "backend" in request.query_params else workers.stored:
                    response = await handle(request)
            except Exception as error:
                raise as_http(error) from None
            response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
            return response

        return guarded


def guarded_router() -> APIRouter:
    return APIRouter(route_class=GuardedRoute, responses={"4XX": {"model": Problem}, 503: {"model": Problem}})


async def _admitted(request: Request) -> User:
    user: User = request.state.dq_user
    return user


SignedIn = Annotated[User, Depends(_admitted)]
