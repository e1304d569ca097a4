"""The dashboard's files, under `/dq/app/`. They contain no data, so they are open to all."""

from __future__ import annotations

import re
import secrets
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from starlette.staticfiles import StaticFiles

from dq.core import options, settings

BUNDLE = Path(__file__).parent / "static"
NONCE = "__DQ_NONCE__"
POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{NONCE}'; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; base-uri 'self'; form-action 'none'; frame-ancestors 'self'"
)
# The build puts a hash of its content into the name of every file here.
_ASSETS = "assets/"
_BASE = re.compile(r'(?<=<base href=")\./(?=")')

router = APIRouter(include_in_schema=False)


@router.get("/")
@router.get("/app")
def entrance() -> Response:
    return RedirectResponse("app/")


@router.api_route("/app/{path:path}", methods=["GET", "HEAD"])
def page(path: str, request: Request) -> Response:
    folder = Path(settings.get(options.UI_DIST) or BUNDLE)
    index = folder / "index.html"
    if not index.is_file():
        raise HTTPException(
            503,
            "The dashboard is not built. Run `cd ui && npm ci && npm run build` in dq's checkout, "
            "or set the option ui_dist to a folder that contains its index.html.",
        )
    nonce = secrets.token_urlsafe()
    headers = {
        "Content-Security-Policy": POLICY.replace(NONCE, nonce),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-cache",
    }
    if path != index.name and (file := _file_in(folder, path)):
        lasting = {"Cache-Control": "public, max-age=31536000, immutable"} if path.startswith(_ASSETS) else {}
        return FileResponse(file, headers=headers | lasting)
    if path.startswith(_ASSETS):
        raise HTTPException(404, "The dashboard has no such file. Reload the page.")
    # A relative base works behind any prefix. Browsers do not count an encoded slash as a path separator.
    depth = path.count("/") - request.scope.get("raw_path", b"").lower().count(b"%2f")
    html = _BASE.sub("../" * depth or "./", index.read_text(encoding="utf-8"))
    return HTMLResponse(html.replace(NONCE, nonce), headers=headers)


def _file_in(folder: Path, path: str) -> Path | None:
    try:
        found, status = StaticFiles(directory=folder).lookup_path(path)
    except (OSError, ValueError):
        return None
    return Path(found) if status and Path(found).is_file() else None
