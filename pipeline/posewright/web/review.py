"""What the review page asks of the server."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from posewright.audit import gallery, lineage, queue, samples
from posewright.audit.gallery import PAGE, Filter
from posewright.audit.spot_check import spot_check
from posewright.data.images import read_image
from posewright.project import Project
from posewright.store.layout import SKELETON
from posewright.store.locking import is_busy
from posewright.store.reviews import SAMPLE_ID, Coordinate, Reviews, Ruling
from posewright.store.summary import plain
from posewright.web.pictures import cut_out
from posewright.web.retraining import Retraining

Sample = Annotated[str, Path(pattern=f"^{SAMPLE_ID}$")]
Hash = Annotated[str, Query(pattern="^[0-9a-f]{1,16}$")]
Json = dict[str, Any]
_LISTED = 200


class Undo(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    revision: str


class Change(Undo):
    verdict: Ruling
    joints: dict[str, tuple[Coordinate, Coordinate] | None] | None = None
    author: str | None = Field(default=None, max_length=200)


class Square(BaseModel):
    """Of an image, in its pixels; and the side that it is drawn at."""

    left: int = Field(ge=-(10**6), le=10**6)
    top: int = Field(ge=-(10**6), le=10**6)
    side: int = Field(ge=1, le=10**6)
    size: int = Field(default=256, ge=1, le=2048)


def review_routes(project: Project, retraining: Retraining) -> APIRouter:
    api = APIRouter()

    @api.get("/project")
    def about() -> Json:
        catalog = project.catalog()
        ran = (catalog.output("samples") / SKELETON).exists()
        skeleton = samples.skeleton_of(catalog) if ran else None
        return {
            "name": project.root.name,
            "author": samples.me(project.root),
            "rounds": gallery.rounds_of(catalog),
            "joints": skeleton.joints if skeleton else [],
            "limbs": skeleton.limbs if skeleton else [],
            "pairs": skeleton.pairs if skeleton else [],
        }

    @api.get("/run")
    def run_state() -> Json:
        state = retraining.state()
        if not state["running"] and is_busy(project.root):
            state |= {"running": True, "said": "Another command is at work."}
        return state | {"stale": 0 if state["running"] else len(project.runner().stale())}

    @api.post("/run")
    def run() -> Json:
        retraining.start()
        return run_state()

    @api.get("/gallery")
    def browse(chosen: Annotated[Filter, Query()]) -> Json:
        return gallery.browse(project.catalog(), chosen)

    @api.get("/map")
    def cluster_map(chosen: Annotated[Filter, Query()]) -> Json:
        return gallery.cluster_map(project.catalog(), chosen)

    @api.get("/queue")
    def label_next() -> Json:
        catalog = project.catalog()
        rows = {row["sample"]: row for row in queue.label_next(catalog, PAGE)}
        return {"cards": [c | rows[c["sample"]] for c in gallery.cards(catalog, list(rows))]}

    @api.get("/spot-check")
    def checked() -> Json:
        catalog = project.catalog()
        check = spot_check(catalog)
        return asdict(check) | {"cards": gallery.cards(catalog, check.next)}

    @api.get("/models")
    def models() -> Json:
        return {"events": project.catalog().rows("from promotions order by number desc")}

    @api.get("/difference")
    def difference(model: Hash, against: Hash) -> Json:
        found = asdict(lineage.compare(project.catalog(), model, against))
        lists = {name: found[name] for name in ("added", "removed", "changed")}
        counted = {
            name: {"count": len(rows), "rows": rows[:_LISTED]} for name, rows in lists.items()
        }
        return dict(plain(found | counted))

    @api.get("/cards/{sample}")
    def card(sample: Sample, chosen: Annotated[Filter, Query()]) -> Json:
        return {"cards": gallery.cards(project.catalog(), [sample], chosen.round)}

    @api.get("/samples/{sample}")
    def describe(sample: Sample) -> Json:
        return samples.describe(project.catalog(), sample)

    @api.put("/reviews/{sample}")
    def review(sample: Sample, change: Change) -> Json:
        catalog = project.catalog()
        samples.review(catalog, sample, **change.model_dump())
        return gallery.with_review(catalog, {"sample": sample})

    @api.post("/reviews/{sample}/undo")
    def undo(sample: Sample, change: Undo) -> Json:
        Reviews(project.root).undo(sample, change.revision)
        return gallery.with_review(project.catalog(), {"sample": sample})

    images = project.runner().images

    @api.get("/images/{image}")
    def image(
        image: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], square: Annotated[Square, Query()]
    ) -> Response:
        if not (images / image).is_file():
            raise samples.UnknownSampleError(f"{image}: is no image of this project.")
        content = cut_out(read_image(images / image), **square.model_dump())
        kept = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(content, media_type="image/jpeg", headers=kept)

    return api
