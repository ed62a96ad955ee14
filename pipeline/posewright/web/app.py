"""The server of the pages, and how it answers a mistake."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from posewright.audit.catalog import BusyError
from posewright.audit.samples import UnknownSampleError
from posewright.errors import UserError
from posewright.project import Project
from posewright.store.reviews import ConflictError
from posewright.web.guard import Guard, refusal
from posewright.web.retraining import Retraining
from posewright.web.review import review_routes
from posewright.web.screening import Screening
from posewright.web.videos import video_routes

_STATUS: dict[type, int] = {UnknownSampleError: 404, ConflictError: 409, BusyError: 503}


def make_app(
    project: Project, retraining: Retraining, screening: Screening, token: str | None
) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.middleware("http")(Guard(token))
    app.include_router(review_routes(project, retraining), prefix="/api")
    app.include_router(video_routes(screening), prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for kind in (UserError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


@contextmanager
def serving(project: Project, listener: socket.socket, token: str | None) -> Iterator[None]:
    """Answer on `listener`, in a thread, until the block ends."""
    retraining, screening = Retraining(project.root), Screening(project)
    app = make_app(project, retraining, screening, token)
    server = uvicorn.Server(
        uvicorn.Config(
            app, log_config=None, access_log=False, proxy_headers=False, timeout_graceful_shutdown=3
        )
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
        retraining.stop()
        screening.close()


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, f"{error.detail}.")
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        place = ascii(" ".join(map(str, problem["loc"])))[1:-1]
        return refusal(422, f"{place[:200]}: {problem['msg']}.")
    message = str(error).encode(errors="replace").decode()
    return refusal(503 if isinstance(error, OSError) else _STATUS.get(type(error), 400), message)
