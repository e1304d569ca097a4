"""The app that Airflow mounts at `/dq`, and the same app on a server of its own."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import RedirectResponse
from starlette.routing import Mount, Route

from dq.web import dashboard
from dq.web.host import MOUNT, Host
from dq.web.routes import background, contracts, dag_runs, drift, history, incidents, live, quarantine, site
from dq.web.routing import Workers


def create_app(host: Host | None = None) -> FastAPI:
    app = FastAPI(
        title="dq",
        openapi_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        lifespan=_lifespan,
    )
    app.state.host = host or Host()
    app.state.workers = Workers()
    app.include_router(site.open_router, prefix="/api")
    for routes in (site, history, background, dag_runs, drift, incidents, quarantine, contracts, live):
        app.include_router(routes.router, prefix="/api")
    app.include_router(dashboard.router)
    return app


def standalone(host: Host | None = None) -> Starlette:
    app = create_app(host)
    return Starlette(
        routes=[Route("/", lambda request: RedirectResponse(f".{MOUNT}/app/")), Mount(MOUNT, app)],
        middleware=[Middleware(GZipMiddleware, compresslevel=1)],
        lifespan=lambda outer: _lifespan(app),
    )


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    await run_in_threadpool(app.state.host.start)
    yield
