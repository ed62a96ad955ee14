"""The study's report, as a page and as JSON."""

from typing import Any

from posewright.evaluation.metrics import percent
from posewright.store.files import write_json, write_text
from posewright.store.summary import plain
from posewright.study import figures, tables
from posewright.study.claims import claims
from posewright.study.folder import REPORT, RESULTS, Study
from posewright.study.outcomes import Outcomes
from posewright.study.page import Section, page
from posewright.study.paper import ROWS
from posewright.study.plan import BY_RUN, QUICK_IMAGES, RUNS, SETS

_EXTENDED_IMAGES = 10_000


def sections(outcomes: Outcomes) -> list[Section]:
    return [
        _setting(outcomes.study),
        claims(outcomes),
        tables.counts(outcomes),
        tables.by_joint(outcomes),
        tables.by_action(outcomes),
        tables.more_data(outcomes),
        tables.by_head(outcomes),
        *figures.selection(outcomes),
        figures.convergence(outcomes),
        figures.epsilon(outcomes),
        figures.feature_map(outcomes),
        *figures.examples(outcomes),
    ]


def write_report(study: Study) -> dict[str, Any]:
    """Every run that has its data must be up to date. Returns the JSON."""
    outcomes = Outcomes(study)
    parts = sections(outcomes)
    write_text(study.root / REPORT, page(parts))
    rows = [
        {
            "row": tables.titled(key),
            "pck": percent(outcomes.rows[key].hits) if key in outcomes.rows else None,
            "paper": row.pck[-1] if row.pck else None,
        }
        for key, row in ROWS.items()
    ]
    results: dict[str, Any] = plain({"version": 1, "rows": rows, "claims": parts[1].table}, 2)
    write_json(study.root / RESULTS, results)
    return results


def _setting(study: Study) -> Section:
    order = study.order
    text = (
        "LSP and LSP extended are by Johnson and Everingham. LSP's images 1-500 are labelled, a "
        "tenth of them for validation; 501-1000 are weak, and 1001-2000 are the test set. No pose "
        "or box of a weak or unlabelled image of theirs is trained on. There is one seed."
    )
    if order.quick:
        text += (
            f" This quick study has {QUICK_IMAGES} images of each part: its figures mean little."
        )
    elif "extended" in order.sources:
        count = len(study.read(SETS["extended"][-1]).pictures)
        text += f" LSP extended has {count:,} of its {_EXTENDED_IMAGES:,} images here."
    if absent := [name for name in ("extended", "mpii", "coco") if name not in order.sources]:
        text += f' Rows that need --{" or --".join(absent)} read "{tables.NOT_RUN}".'
    text += (
        "\n\nThe paper's footnote 3 has seven lists of MPII's activity ids, and eight names with "
        '"soccer" twice. Without the first "soccer" they are the actions of section 7.1 in order, '
        f"so {study.activities.name} reads them that way. Any other activity is general."
    )
    usual = study.settings(next(iter(RUNS.values())))
    text += f"\n\nThese differ from the defaults: {_listed(usual, {})}."
    for key, row in ROWS.items():
        if row.run in study.runs and (own := _listed(study.settings(RUNS[row.run]), usual)):
            text += f" Row ({key}) has {own}."
    return Section("The setting", text)


def _listed(settings: dict[str, Any], known: dict[str, Any]) -> str:
    own = (key for key in settings if key not in BY_RUN and settings[key] != known.get(key))
    return ", ".join(f"{key}={settings[key]}" for key in own)
