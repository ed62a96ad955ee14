"""The part of a project's Python interface that audits it. Each method imports what it needs."""

from abc import ABC, abstractmethod
from os import PathLike
from typing import TYPE_CHECKING, Any

from posewright.steps.runner import Runner
from posewright.store.reviews import Reviews

if TYPE_CHECKING:
    import pandas as pd

    from posewright.audit.catalog import Catalog
    from posewright.audit.lineage import Difference, Lineage
    from posewright.audit.samples import Joints
    from posewright.audit.spot_check import SpotCheck


class Auditable(ABC):
    @abstractmethod
    def runner(self) -> Runner: ...

    def ledger(self) -> pd.DataFrame:
        """Every decision on a candidate, in all rounds."""
        from posewright.store.ledger import read_ledger

        runner = self.runner()
        return read_ledger(runner.root / step.output for step in runner.steps)

    def catalog(self) -> Catalog:
        from posewright.audit.catalog import Catalog

        return Catalog(self.runner())

    def sql(self, query: str, *values: object) -> pd.DataFrame:
        """Ask the ledgers, training sets, models, promotions and reviews, in DuckDB's SQL."""
        return self.catalog().execute(query, *values).df()

    def explain(self, image: str | PathLike[str], model: str | None = None) -> Lineage:
        """Where a sample's label came from: now, or in the run that made `model`.

        `image` is a file, a file's name or a sample's id.
        """
        from posewright.audit.lineage import explain

        return explain(self.catalog(), str(image), model)

    def labels_of(self, model: str = "served") -> dict[str, Any]:
        """A model of any run, by the start of its hash, with the `labels` that made it."""
        from posewright.audit.lineage import labels_of

        return labels_of(self.catalog(), model)

    def compare(self, model: str, against: str) -> Difference:
        """What differs between two models' training sets."""
        from posewright.audit.lineage import compare

        return compare(self.catalog(), model, against)

    def label_next(self, count: int = 20) -> list[dict[str, Any]]:
        """The samples whose correction would help most."""
        from posewright.audit.queue import label_next

        return label_next(self.catalog(), count)

    def spot_check(self) -> SpotCheck:
        """The pseudo-labels' precision by a reviewed random sample, and what to check next."""
        from posewright.audit.spot_check import spot_check

        return spot_check(self.catalog())

    def review(
        self, sample: str, verdict: str, joints: Joints | None = None, author: str | None = None
    ) -> None:
        """Rule a sample `accepted`, `rejected`, or `corrected` in these joints, by name."""
        from posewright.audit.samples import review

        review(self.catalog(), sample, verdict, joints, author)

    def undo_review(self, sample: str) -> None:
        Reviews(self.runner().root).undo(sample)
