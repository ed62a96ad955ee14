"""The part of a project's Python interface that is about videos and actions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from posewright.errors import UserError
from posewright.models.folder import CLASSIFIER_CARD
from posewright.steps.graph import CLASSIFIER
from posewright.steps.runner import Runner
from posewright.store.files import hash_file, read_json
from posewright.store.layout import HIGHLIGHTS
from posewright.store.videos import Annotations, Videos

if TYPE_CHECKING:
    from posewright.models.classifier import Classifier
    from posewright.steps.highlighting import Highlights

AnyPath = str | PathLike[str]


class Footage(ABC):
    root: Path

    @abstractmethod
    def runner(self) -> Runner: ...

    @abstractmethod
    def make(self, name: str) -> list[str]: ...

    @abstractmethod
    def record(self) -> None: ...

    @abstractmethod
    def require_own_data(self) -> None: ...

    def add_video(self, video: AnyPath) -> Annotations:
        """Copy a video in, to mark its holds. The name of one that is there gives that one."""
        videos = Videos(self.root)
        if not Path(video).exists():
            return videos.find(str(video))[1]
        self.require_own_data()
        return videos.add(Path(video), Path(video).name)

    def mark(self, video: AnyPath, holds: Sequence[Mapping[str, Any]]) -> Annotations:
        """Replace a video's holds. Each has `pose`, `before`, `start`, `best`, `end`, `after`."""
        return Videos(self.root).mark(self.add_video(video).content, holds)

    def frames(self, out: AnyPath | None = None) -> list[dict[str, Any]]:
        """Take the holds' frames, and list them. `out` gets copies, by split and pose."""
        from posewright.steps.extracting import list_frames

        self.make("frames")
        self.record()
        return list_frames(self.root, Path(out) if out else None)

    def classifier_card(self) -> dict[str, Any]:
        if not (file := self.root / CLASSIFIER / CLASSIFIER_CARD).exists():
            raise UserError(
                f"{self.root}: has no classifier. Add two actions or more `--as weak`, or mark "
                "their holds, and then `posewright run`."
            )
        return dict(read_json(file))

    def classifier(self) -> Classifier:
        """The action classifier of the last run."""
        self.classifier_card()
        from posewright.models.classifier import Classifier
        from posewright.models.encoder import pretrained_encoder
        from posewright.models.hardware import Hardware

        params = self.runner().params
        encoder = pretrained_encoder(params.encoder, Hardware.choose(params.compute), self.root)
        return Classifier.load(self.root / CLASSIFIER, encoder, self.root)

    def highlights(self, video: AnyPath, out: AnyPath | None = None) -> Highlights:
        """The best frame of each hold. They are written to `out`, or to the project's folder."""
        from posewright.data.formats.export import safe_name
        from posewright.data.video.reading import Video

        self.classifier_card()
        file, name, videos = Path(video), Path(video).name, Videos(self.root)
        opened = Video(file if file.exists() else videos.file(videos.find(str(video))[1]))
        from posewright.steps import highlighting

        own = f"{safe_name(Path(name).stem)}-{hash_file(opened.path)[:6]}"  # names are used again
        folder = Path(out) if out else self.root / HIGHLIGHTS / own
        earlier = highlighting.replaceable(folder)
        found = highlighting.find_highlights(
            opened, self.classifier(), self.runner().params.highlights
        )
        return highlighting.write_highlights(folder, earlier, opened, name, found)
