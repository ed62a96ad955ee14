"""What the annotation and highlights pages ask of the server."""

import io
import uuid
import zipfile
from contextlib import suppress
from pathlib import Path as File
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from posewright.data.video.reading import Video, open_video
from posewright.errors import UserError
from posewright.store.videos import CONTENT, Annotations
from posewright.web.screening import Screening

Content = Annotated[str, Path(pattern=f"^{CONTENT}$")]
Json = dict[str, Any]
_KEPT = {"Cache-Control": "private, max-age=86400, immutable"}


class Marks(BaseModel):
    revision: str
    holds: list[Json]


def video_routes(screening: Screening) -> APIRouter:
    api, videos = APIRouter(prefix="/videos"), screening.videos

    def described(marked: Annotations) -> Json:
        return marked.model_dump() | {"revision": marked.revision}

    @api.get("")
    def listed() -> Json:
        marked, known = videos.read_all().values(), []
        with suppress(UserError):
            known = screening.project.classifier_card()["actions"]
        poses = sorted({*known, *(hold.pose for each in marked for hold in each.holds)})
        rows = [each.model_dump() | {"holds": len(each.holds)} for each in marked]
        return {"videos": rows, "poses": poses, "classifier": bool(known)}

    @api.post("")
    async def upload(
        request: Request, name: Annotated[str, Query(min_length=1, max_length=255)], keep: bool
    ) -> Json:
        if keep:
            screening.project.require_own_data()
        file = File(screening.uploads.name, uuid.uuid4().hex)
        try:
            with file.open("wb") as stream:
                async for chunk in request.stream():
                    stream.write(chunk)
            return {"content": await run_in_threadpool(screening.receive, file, name, keep=keep)}
        except ClientDisconnect:
            raise UserError(f"{name}: did not arrive whole.") from None
        finally:
            file.unlink(missing_ok=True)

    @api.get("/{content}")
    def describe(content: Content) -> Json:
        marked = videos.find(content)[1]
        video = open_video(videos.file(marked))
        return described(marked) | {"size": video.size, "times": video.times.round(4).tolist()}

    @api.delete("/{content}")
    def remove(content: Content) -> Json:
        videos.remove(content)
        return {}

    @api.put("/{content}/holds")
    def mark(content: Content, marks: Marks) -> Json:
        return described(videos.mark(content, marks.holds, marks.revision))

    @api.get("/{content}/frames/{number}")
    def frame(content: Content, number: int, whole: bool = False) -> Response:
        jpeg = screening.frame(content, number, whole=whole)
        return Response(jpeg, media_type="image/jpeg", headers=_KEPT)

    @api.post("/{content}/highlights")
    def highlights(content: Content) -> Json:
        """Is asked again and again, until it has them."""
        search = screening.searches.get(content)
        if not (search and search.result.done() and search.result.exception()):
            search = screening.search(content)
        if not search.result.done():
            return {"done": search.done}
        if search.result.exception():  # told once; the next request tries again
            screening.searches.pop(content, None)
        found = [each.as_json() for each in search.result.result()]
        return {"video": screening.locate(content)[1], "highlights": found}

    @api.get("/{content}/highlights.zip")
    def archive(content: Content) -> Response:
        from posewright.steps.highlighting import highlight_files

        if not (search := screening.searches.get(content)):
            raise UserError("This video has not been searched for highlights.")
        (path, name), file = screening.locate(content), io.BytesIO()
        with zipfile.ZipFile(file, "w") as zipped:
            for entry, data in highlight_files(Video(path), name, search.result.result()):
                zipped.writestr(entry, data)
        return Response(file.getvalue(), media_type="application/zip")

    return api
