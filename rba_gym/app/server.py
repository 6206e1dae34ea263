"""A web server that only the page itself, on this machine, can use."""

import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from rba_gym.app.media import Media

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MAX_REQUEST_BYTES = 100_000


def page_app(page: str, media: Media) -> FastAPI:
    """An app that serves one of the pages and the media's clips."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        host, port = request.headers.get("host", ""), request.scope["server"][1]
        # The host is checked too, since another site's name can be made to point at loopback.
        if (
            host not in (f"127.0.0.1:{port}", f"localhost:{port}")
            or request.headers.get("origin", f"http://{host}") != f"http://{host}"
            or (
                request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
                and request.url.path != "/"
            )
        ):
            return JSONResponse({"detail": f"Open http://127.0.0.1:{port}/ directly."}, 403)
        if int(request.headers.get("content-length", 0)) > _MAX_REQUEST_BYTES:
            return JSONResponse({"detail": "That is too long."}, 413)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def explain(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    for kind in (ValueError, OSError, ModuleNotFoundError):
        app.add_exception_handler(kind, explain)

    @app.get("/")
    def index() -> Response:
        return FileResponse(_STATIC / f"{page}.html")

    @app.get("/clip")
    def clip(id: str) -> Response:
        if id not in media:
            raise HTTPException(404, "There is no such clip.")
        content, kind = media.picture(id)
        return Response(content, media_type=kind)

    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


@contextmanager
def serving(app: FastAPI, port: int, out: Path, browse: bool) -> Iterator[str]:
    """Serve on a thread as the only writer of the file `out`, and yield the page's address."""
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out.with_name(f".{out.name}.lock")).acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(
            f"Another page is writing {str(out)!r}. Use that one, or stop it."
        ) from None
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        lock.lock.release()
        raise OSError(f"Port {port} cannot be used ({error}). Choose another.") from error
    with lock, listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        thread.start()
        if browse:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
