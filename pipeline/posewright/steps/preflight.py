"""Finding what would stop a run, while nothing has been changed yet."""

from pathlib import Path

from posewright.errors import UserError
from posewright.steps.runner import Runner
from posewright.store.history import History
from posewright.store.layout import DATA, ENTRIES


def require_pulled(root: Path) -> None:
    """Adding to a clone that lacks its data would record the new data in place of the old."""
    if (root / f"{DATA}.dvc").exists() and not (root / DATA / ENTRIES).exists():
        raise UserError(f"{root}: its data is not here. Fetch it with `dvc pull`.")


def require_data(runner: Runner) -> None:
    History(runner.root).require_whole()
    if runner.params.render or runner.is_current(runner.step("samples")):
        return
    from posewright.steps.preparation import require_labels
    from posewright.store.sources import Sources
    from posewright.store.videos import Videos

    require_pulled(runner.root)
    sources, params = Sources.read(runner.root / DATA), runner.params
    skeleton = sources.skeleton(params.skeleton)
    marked = Videos(runner.root).read_all().values()
    if skeleton.joints or not any(video.holds for video in marked):
        require_labels(skeleton, *sources.samples(skeleton, params.guard))


def require_encoder(runner: Runner) -> None:
    from posewright.models.encoder import pretrained_encoder
    from posewright.models.hardware import Hardware

    pretrained_encoder(runner.params.encoder, Hardware.choose(runner.params.compute), runner.root)


def require_new(out: Path, *, folder: bool = True) -> None:
    """An export overwrites nothing, but may fill an empty `folder`."""
    if out.exists() and not (folder and out.is_dir() and not any(out.iterdir())):
        raise UserError(f"{out}: is there already. Name a new place, or remove it.")
