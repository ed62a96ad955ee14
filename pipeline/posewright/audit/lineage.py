"""From a sample to its labels and the models that learned from them, and back."""

from dataclasses import dataclass
from math import isnan
from pathlib import Path, PureWindowsPath
from typing import Any

from posewright.audit.catalog import Catalog, among, literal, parquet
from posewright.data.names import NameIndex
from posewright.data.roles import ROLES
from posewright.errors import UserError
from posewright.store.files import hash_file
from posewright.store.layout import LEAKS, LEFT_OUT
from posewright.store.schemas import LEDGER_COLUMNS, TEXT, TRAINING_COLUMNS
from posewright.store.summary import Rows, plain

_PRESENT = "select sample, image, source from entries union all by name "
_PRESENT += "select sample, image, source from samples"
_EARLIER = "select sample, image, source from training_sets union all "
_EARLIER += "select sample, image, source from past_ledgers"


@dataclass(frozen=True)
class Lineage:
    """Of one sample, or of all in an image. The first seven fields are then its first one's."""

    sample: str
    source: str
    action: str | None
    action_by: str | None
    role: str
    """As it was added, or `validation`, `held back` or `removed`."""
    leak: str | None
    """Why the leak guard holds the image back."""
    over_budget: bool
    """Whether the budget leaves the image out of the pool, in the outputs as they are."""
    samples: list[str]
    decisions: Rows
    """The ledger rows, with `x` and `y` joined as `keypoints`."""
    trained: Rows
    """For each model of any run and each `sample`: the row of `models`, and the `kind`, `round`
    and `reviewer` of the label that it used."""


@dataclass(frozen=True)
class Difference:
    """Between two training sets. The rows are of `training_sets`, without the poses."""

    model: str
    against: str
    added: Rows
    removed: Rows
    changed: Rows
    """Each also has `kind_before`, `joints_before`, and `moved`: its largest shift in pixels."""
    same: int


def explain(catalog: Catalog, image: str, model: str | None = None) -> Lineage:
    """The decisions are those of the run that made `model`, or else of the outputs as they are."""
    found = _find(catalog, _PRESENT, image) or _find(catalog, _EARLIER, image)
    if not found:
        raise UserError(f"{image}: no sample of this project has this content, name or id.")
    hashed = literal(found[0]["image"])
    entries = catalog.rows(f"select * exclude (x, y) from entries where image = {hashed}")
    entries.sort(key=lambda entry: (ROLES.index(entry["role"]), entry["sample"]))
    ids, given = {row["sample"] for row in found}, [entry["sample"] for entry in entries]
    samples = list(dict.fromkeys([*(each for each in given if each in ids), *sorted(ids)]))
    role, tagged, leak = "removed", {}, None
    if entries:
        role = "validation" if entries[0]["validation"] else entries[0]["role"]
        if role == "weak" and samples[0] not in given:  # the tag is the main subject's
            role = "unlabelled"
        if role in ("labelled", "validation", "weak"):
            tagged = next((entry for entry in entries if entry["action"]), {})
        if role != "test" and (leak := _leak(catalog, found[0]["image"])):
            role = "held back"

    chosen = among(samples)
    ledger = parquet(catalog.ledgers(model and catalog.model(model)["run"]), LEDGER_COLUMNS)
    decisions = catalog.rows(f"from ({ledger}) where {chosen} order by round, sample, rank, best")
    if not tagged:  # an automatic tag is in the ledger
        tagged = next((r for r in decisions if r["sample"] == samples[0]), {})
    used: dict[str, Rows] = {}
    query = f"select model, sample, kind, round, reviewer from training_sets where {chosen}"
    for row in catalog.rows(f"{query} order by sample"):
        used.setdefault(row["model"], []).append(row)
    left_out = parquet([catalog.output("subjects") / LEFT_OUT], {"image": TEXT})
    return Lineage(
        samples[0],
        (entries or found)[0]["source"],
        tagged.get("action"),
        tagged.get("action_by"),
        role,
        leak,
        bool(catalog.rows(f"from ({left_out}) where image = {hashed}")),
        samples,
        plain([with_keypoints(row) for row in decisions]),
        [each | row for each in catalog.models for row in used.get(each["model"], [])],
    )


def labels_of(catalog: Catalog, name: str) -> dict[str, Any]:
    """A row of `models`, with its training set as `labels`.

    A pose that a round wrote has the `proposed_by`, `selector` and `reason` of its ledger row.
    """
    model = catalog.model(name)
    ledger = parquet(catalog.ledgers(model["run"]), LEDGER_COLUMNS)
    labels = catalog.rows(
        f"""
        select used.* exclude model, decided.model as proposed_by, selector, reason
        from ({_training_set(catalog, model)}) used
        left join (from ({ledger}) where best) decided using (sample, round)
        order by used.source, sample
        """
    )
    return model | {"labels": [with_keypoints(row) for row in labels]}


def compare(catalog: Catalog, name: str, against: str) -> Difference:
    models = catalog.model(name), catalog.model(against)
    counted = "*, len(list_filter(x, lambda v: not isnan(v))) as joints"
    new, old = (f"select {counted} from ({_training_set(catalog, model)})" for model in models)
    shown = "select * exclude (model, x, y)"
    added, removed = (
        catalog.rows(f"{shown} from ({a}) anti join ({b}) using (sample) order by source, sample")
        for a, b in ((new, old), (old, new))
    )
    shifts = "list_transform(list_zip(a.x, a.y, b.x, b.y), "
    shifts += "lambda p: sqrt((p[1] - p[3]) ** 2 + (p[2] - p[4]) ** 2))"
    changed = catalog.rows(
        f"""
        select a.* exclude (model, x, y), b.kind as kind_before, b.joints as joints_before,
            round(list_max(list_filter({shifts}, lambda d: not isnan(d))), 2) as moved
        from ({new}) a join ({old}) b using (sample)
        where (a.kind, a.x, a.y) is distinct from (b.kind, b.x, b.y)
        order by moved desc, sample
        """
    )
    same = catalog.rows(f"select count(*) as n from ({new})")[0]["n"] - len(added) - len(changed)
    return Difference(models[0]["model"], models[1]["model"], added, removed, changed, same)


def with_keypoints(row: dict[str, Any]) -> dict[str, Any]:
    x, y = row.pop("x") or (), row.pop("y") or ()
    points = ([None, None] if a is None or isnan(a) else [a, b] for a, b in zip(x, y, strict=True))
    return row | {"keypoints": list(points)}


def _training_set(catalog: Catalog, model: dict[str, Any]) -> str:
    table = parquet([catalog.training_set(model)], TRAINING_COLUMNS)
    return f"from ({table}) where model = {literal(model['model'])}"


def _find(catalog: Catalog, known: str, image: str) -> Rows:
    """A file counts by its content, so that a namesake is never explained in its place."""

    def where(condition: str) -> Rows:
        return catalog.rows(f"select distinct * from ({known}) where {condition} order by all")

    text = image.encode(errors="replace").decode()
    if Path(image).is_file():
        return where(f"image = {literal(hash_file(Path(image)))}")
    if rows := where(f"sample = {literal(text)}"):
        return rows
    stem = literal(PureWindowsPath(text).stem)
    rows = where(f"contains(lower(nfc_normalize(source)), lower(nfc_normalize({stem})))")
    names = sorted({row["source"] for row in rows})
    position = NameIndex(names).find(text, "explain")
    rows = [row for row in rows if position is not None and row["source"] == names[position]]
    if (count := len({row["image"] for row in rows})) > 1:
        raise UserError(f"{image}: names {count} images. Give the file itself.")
    return rows


def _leak(catalog: Catalog, image: str) -> str | None:
    runner, columns = catalog.runner, dict.fromkeys(("image", "reason", "original"), TEXT)
    if runner.is_current(runner.step("samples")):
        table = parquet([catalog.output("samples") / LEAKS], columns)
        rows: list[Any] = catalog.rows(f"from ({table}) where image = {literal(image)}")
    else:  # slower, for pandas alone
        from posewright.data.guard import leaks
        from posewright.store.sources import Sources

        sources = Sources.read(catalog.data)
        held_back = leaks(sources.entries, sources.copies, runner.params.guard)
        rows = held_back[held_back["image"] == image].to_dict("records")
    return next((f"{row['reason']} {row['original']}" for row in rows), None)
