"""The decisions that hold, as a person browses them: filtered, by the page, and on a map."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from posewright.audit.catalog import Catalog, among, literal
from posewright.audit.lineage import with_keypoints
from posewright.store.reviews import Reviews
from posewright.store.summary import Rows, plain

PAGE = 48
_MAP_POINTS = 4000
_ORDERS = {"name": "source", "least sure": "score", "most sure": "score desc"}
_CARD = 'sample, image, source, action, round, "left", top, "right", bottom, x, y, probability, '
_CARD += "kept, decision, reason, cluster, outlier, score"


class Filter(BaseModel):
    round: int | None = Field(default=None, ge=0, le=10**6)
    """None is the last."""
    action: str | None = None
    """An empty one is for the samples without a tag."""
    decision: Literal["accepted", "partial", "rejected"] | None = None
    reason: str | None = None
    cluster: int | None = Field(default=None, ge=0, le=10**6)
    reviewed: bool | None = None
    order: Literal["name", "least sure", "most sure"] = "name"
    page: int = Field(default=0, ge=0, le=10**9)


def rounds_of(catalog: Catalog) -> list[int]:
    return [int(file.parent.parent.name.rpartition("_")[2]) for file in catalog.ledgers()]


def holding(catalog: Catalog, number: int | None = None) -> str:
    """A query for each sample's decision that holds in one round, by default the last."""
    return f"from ledger where best and round = {number or max(rounds_of(catalog), default=0)}"


def browse(catalog: Catalog, chosen: Filter) -> dict[str, Any]:
    """One page of `cards`, their `total`, and for each filter its `choices` with their counts."""
    rows = holding(catalog, chosen.round)
    values = {"action": "coalesce(action, '')"} | {n: n for n in ("decision", "reason", "cluster")}
    conditions = {
        name: f"{value} = {literal(str(wanted))}"
        for name, value in values.items()
        if (wanted := getattr(chosen, name)) is not None
    }
    if chosen.reviewed is not None:
        conditions["reviewed"] = f"{among(Reviews(catalog.root).samples())} = {chosen.reviewed}"

    def where(without: str = "") -> str:
        return "".join(f" and {each}" for name, each in conditions.items() if name != without)

    choices = {
        name: catalog.rows(
            f"select {value} as value, count(*) as count {rows}{where(name)} group by 1 order by 1"
        )
        for name, value in values.items()
    }
    total = catalog.rows(f"select count(*) as n {rows}{where()}")[0]["n"]
    order = f"order by {_ORDERS[chosen.order]}, sample limit {PAGE} offset {chosen.page * PAGE}"
    samples = [row["sample"] for row in catalog.rows(f"select sample {rows}{where()} {order}")]
    return {
        "total": total,
        "pages": -(-total // PAGE),
        "choices": choices,
        "cards": cards(catalog, samples, chosen.round),
    }


def cards(catalog: Catalog, samples: list[str], number: int | None = None) -> Rows:
    """What it takes to draw these samples, each with its review as it is now."""
    rows = catalog.rows(f"select {_CARD} {holding(catalog, number)} and {among(samples)}")
    found = {row["sample"]: with_review(catalog, with_keypoints(row)) for row in rows}
    return list(plain([found[sample] for sample in samples if sample in found]))


def with_review(catalog: Catalog, row: dict[str, Any]) -> dict[str, Any]:
    review = Reviews(catalog.root).read(row["sample"])
    edit = review.edits[-1].model_dump() if review else None
    return row | {"review": edit, "revision": review.revision if review else ""}


def cluster_map(catalog: Catalog, chosen: Filter) -> dict[str, Any]:
    """One action's poses in two dimensions. Of very many: the outliers, and some of the others."""
    rows = holding(catalog, chosen.round)
    tag = "coalesce(action, '')"
    actions = catalog.rows(f"select {tag} as value, count(*) as count {rows} group by 1 order by 1")
    largest = max(actions, key=lambda row: row["count"], default={"value": ""})["value"]
    action = largest if chosen.action is None else chosen.action
    rows += f" and {tag} = {literal(action)}"
    columns = "sample, source, cluster, outlier, decision, map_x, map_y"
    counts = "cluster, count(*) as count, bool_or(outlier) as outlier"
    points = f"select {columns} {rows} order by outlier desc, sample limit {_MAP_POINTS}"
    return {
        "action": action,
        "actions": actions,
        "clusters": catalog.rows(f"select {counts} {rows} group by 1 order by 2 desc, 1"),
        "points": catalog.rows(points),
    }
