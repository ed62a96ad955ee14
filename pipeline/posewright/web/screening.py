"""The videos that the pages show: their frames, and the search for their highlights."""

import tempfile
import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from posewright.data.images import encode_jpeg
from posewright.data.video.reading import Video, open_video
from posewright.errors import UserError
from posewright.project import Project
from posewright.store.files import hash_file
from posewright.store.layout import UPLOADS
from posewright.store.videos import Videos

if TYPE_CHECKING:
    from posewright.steps.highlighting import Highlight
    from posewright.steps.watching import Watch

SHOWN_SIDE = 1280
_BEHIND = 30  # frames that a step back decodes along with its own
_REMEMBERED = 200  # frames
_GUESTS = 4


@dataclass
class Search:
    classifier: str
    result: Future[list[Highlight]] = field(init=False)
    done: float = 0


class Screening:
    """A video is known by its hash. A guest is one that was sent only for its highlights."""

    def __init__(self, project: Project) -> None:
        self.project, self.videos = project, Videos(project.root)
        (project.root / UPLOADS).mkdir(parents=True, exist_ok=True)
        self.uploads = tempfile.TemporaryDirectory(dir=project.root / UPLOADS)
        self.searches: dict[str, Search] = {}
        self._guests: OrderedDict[str, str] = OrderedDict()
        self._frames: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._decoding, self._worker, self._closed = threading.Lock(), ThreadPoolExecutor(1), False

    def close(self) -> None:
        self._closed = True
        self._worker.shutdown(cancel_futures=True)
        self.uploads.cleanup()

    def receive(self, file: Path, name: str, *, keep: bool) -> str:
        try:
            if keep:
                return self.videos.add(file, name).content
            Video(file)
        except UserError as error:
            raise UserError(str(error).replace(str(file), name)) from None
        content = hash_file(file)
        file.replace(Path(self.uploads.name, content))
        self._guests[content] = name
        self._guests.move_to_end(content)
        while len(self._guests) > _GUESTS:
            Path(self.uploads.name, self._guests.popitem(last=False)[0]).unlink()
        return content

    def locate(self, content: str) -> tuple[Path, str]:
        """Its file and its name."""
        if content in self._guests:
            return Path(self.uploads.name, content), self._guests[content]
        marked = self.videos.find(content)[1]
        return self.videos.file(marked), marked.video

    def frame(self, content: str, number: int, *, whole: bool) -> bytes:
        """As a JPEG. Only a `whole` one has the video's own size."""
        with self._decoding:
            if not whole and (content, number) in self._frames:
                return self._frames[content, number]
            file, name = self.locate(content)
            try:
                video = open_video(file)
                return video.jpeg(number) if whole else self._shown(video, content, number)
            except UserError as error:
                raise UserError(str(error).replace(str(file), name)) from None

    def search(self, content: str) -> Search:
        """Starts one, unless this classifier has searched that video."""
        file, classifier = self.locate(content)[0], self.project.classifier_card()["hash"]
        search = self.searches.get(content)
        failed = search and search.result.done() and search.result.exception()
        if search is None or failed or search.classifier != classifier:
            started = search = Search(classifier)

            def watch(done: float) -> None:
                if self._closed:
                    raise UserError("The server has stopped.")
                started.done = done

            search.result = self._worker.submit(self._search, file, watch)
            self.searches[content] = search
        return search

    def _search(self, file: Path, watch: Watch) -> list[Highlight]:
        from posewright.steps.highlighting import find_highlights

        project = self.project
        return find_highlights(Video(file), project.classifier(), project.params.highlights, watch)

    def _shown(self, video: Video, content: str, number: int) -> bytes:
        """A step back decodes from the last key frame again, so it keeps the frames before it."""
        backwards = (content, number + 1) in self._frames
        for earlier in range(max(0, number - _BEHIND), number) if backwards else ():
            with suppress(UserError):
                self._keep(video, content, earlier)
        return self._keep(video, content, number)

    def _keep(self, video: Video, content: str, number: int) -> bytes:
        jpeg = encode_jpeg(video.pixels(video.frame(number), SHOWN_SIDE), 85)
        self._frames[content, number] = jpeg
        if len(self._frames) > _REMEMBERED:
            self._frames.popitem(last=False)
        return jpeg
