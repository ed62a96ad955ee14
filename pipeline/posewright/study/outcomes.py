"""What a finished run of the study shows. Like any report, this reads the sealed truth."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.formats.human import LSP
from posewright.data.images import ImageStore
from posewright.data.poses import Array, Poses, poses_of, stack
from posewright.evaluation.metrics import whole_pose_hits
from posewright.selection.decisions import REJECTED
from posewright.store import layout
from posewright.store.ledger import read_ledger
from posewright.store.sources import read_sealed
from posewright.study.folder import Study
from posewright.study.paper import ROWS, STAND_INS
from posewright.study.plan import Run

JOINTS = len(LSP.joints)


@dataclass(frozen=True)
class Tested:
    """One model on the test set, whose samples stand in the same order in every run."""

    truth: pd.DataFrame
    hits: Array
    poses: Poses

    @property
    def true_poses(self) -> Poses:
        return poses_of(self.truth, JOINTS)


@dataclass(frozen=True)
class Outcome:
    root: Path

    @property
    def images(self) -> ImageStore:
        return ImageStore(self.root / layout.DATA / layout.IMAGES)

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.root / layout.OUTPUTS / f"{name}.parquet")

    def truth(self, role: str) -> pd.DataFrame:
        return self._sealed[self._sealed["role"] == role]

    @cached_property
    def _sealed(self) -> pd.DataFrame:
        data = self.root / layout.DATA
        sealed = read_sealed(data / layout.SEALED, data / layout.ENTRIES, LSP)
        return sealed.set_index("sample", drop=False).sort_index()

    @cached_property
    def rounds(self) -> list[int]:
        """Those that did not pass through."""
        files = self.root.glob(f"{layout.OUTPUTS}/round_*/pseudo_labels/{layout.LEDGER}")
        return sorted(int(file.parents[1].name.removeprefix("round_")) for file in files)

    def tested(self, number: int | None = None) -> Tested:
        """The general model of that round, or else the final one."""
        report = "final_report" if number is None else f"round_{number}/report"
        rows, truth = self.table(f"{report}/test_hits").set_index("sample"), self.truth("test")
        rows = rows.loc[truth.index]
        return Tested(truth, stack(rows["hits"], JOINTS), poses_of(rows, JOINTS))

    def judged(self, number: int | None = None) -> pd.DataFrame:
        """The weak set's candidates in that round or the last: which are `true`, and `selected`."""
        folders = [
            self.root / layout.OUTPUTS / f"round_{number or self.rounds[-1]}" / "pseudo_labels"
        ]
        ledger, truth = read_ledger(folders), self.truth("weak")
        rows = ledger[ledger["sample"].isin(truth.index)].reset_index(drop=True)
        true = poses_of(truth.loc[rows["sample"]], JOINTS)
        right = whole_pose_hits(poses_of(rows, JOINTS), true, LSP) == 1
        return rows.assign(true=right, selected=rows["decision"] != REJECTED)

    def selection(self) -> pd.DataFrame:
        """In percent, by action and in `all`: the rates of Figures 7, 8 and 10."""
        rows = self.judged()
        flags = {
            "detected": rows["true"],
            "selected": rows["true"] & rows["selected"],
            "kept": rows["selected"],
        }
        images = pd.DataFrame(flags).groupby([rows["action"], rows["sample"]]).any().assign(all=1)
        counts = images.groupby(level=0).sum()
        counts.loc["all"] = counts.sum()
        rates = {
            "detected TP": counts["detected"] / counts["all"],
            "selected TP": counts["selected"] / counts["all"],
            "precision": counts["selected"] / counts["kept"].replace(0, np.nan),
            "recall": counts["selected"] / counts["detected"].replace(0, np.nan),
        }
        return 100 * pd.DataFrame(rates)


class Outcomes:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.runs = {name: Outcome(study.folder(run)) for name, run in study.runs.items()}
        self.rows = {
            key: self.runs[row.run].tested(0 if row.initial else None)
            for key, row in ROWS.items()
            if row.run in self.runs
        }
        """By the keys of `ROWS`, for those that ran."""

    def standing_in(self, key: str) -> str:
        return next(each for each in (key, *STAND_INS.get(key, ())) if each in self.rows)

    def of(self, key: str) -> Outcome:
        return self.runs[ROWS[key].run]

    def longest(self, recipe: str) -> Outcome:
        """The tree's run on LSP that may go on for all of the study's rounds."""
        return self.runs[Run("lsp", recipe, "tree", longer=recipe != "weakc").name]
