"""How fast lineage and the review page answer, on a real project and with a million ledger rows.

    python benchmarks/auditing.py PROJECT

PROJECT has run. In a copy, its pool is repeated under new ids: in the data, the ledgers, the
training sets and the history. Times are medians of five, with the command's start-up.
"""

import hashlib
import json
import math
import os
import shutil
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
from running import HERE, posewright, save

from posewright import Project
from posewright.store.ledger import write_ledger
from posewright.store.schemas import ROWS_IN_GROUP
from posewright.web.app import serving

ROWS = 1_000_000


def enlarge(project):
    ledger, root, rng = project.ledger(), project.root, np.random.default_rng(0)
    copies, images = math.ceil(ROWS / len(ledger)), set(ledger["image"])

    def renamed(column, number):
        names = {
            n: hashlib.sha256(f"{n}{number}".encode()).hexdigest()[: len(n)] for n in set(column)
        }
        return column.map(names)

    def repeated(file):
        table = pd.read_parquet(file)
        own = table[table["image"].isin(images)]
        more = [
            own.assign(sample=renamed(own["sample"], n), image=renamed(own["image"], n)).assign(
                source=f"{n}/" + own["source"]
            )
            for n in range(1, copies)
        ]
        larger = pd.concat([table, *more], ignore_index=True).sort_values("sample")
        for name in {"x", "y", "probability"} & set(larger):  # or they would compress to nothing
            larger[name] = [v if v is None else v * rng.uniform(0.99, 1) for v in larger[name]]
        larger.attrs = table.attrs
        return larger

    for file in root.glob("outputs/*/pseudo_labels/ledger.parquet"):
        write_ledger(file.parent, repeated(file))
        for run in root.glob("history/*"):
            shutil.copyfile(file, run / f"{file.parents[1].name}_ledger.parquet")
    files = [root / "data/entries.parquet", root / "outputs/subjects/subjects.parquet"]
    for file in [*files, *root.glob("[oh]*/**/training_set*.parquet")]:
        repeated(file).to_parquet(file, index=False, row_group_size=ROWS_IN_GROUP)
    originals = pd.Series(sorted(images))
    for number in range(1, copies):
        for old, new in zip(originals, renamed(originals, number), strict=True):
            os.link(root / "data/images" / old, root / "data/images" / new)
    project.make("samples")


def median_ms(work):
    times = []
    for _ in range(5):
        started = time.monotonic()
        work()
        times.append(time.monotonic() - started)
    return round(1000 * statistics.median(times))


def measure(project):
    row = project.sql("from ledger where best order by source desc limit 1").iloc[0]
    commands = {
        "explain an id": ("explain", row["sample"]),
        "explain a name": ("explain", row["source"]),
        "explain a model": ("explain", "--model", "served"),
        "queue": ("queue",),
    }
    results = {"ledger rows": int(project.sql("select count(*) from ledger").iloc[0, 0])}
    for name, command in commands.items():
        results[name] = median_ms(lambda command=command: posewright("-C", project.root, *command))
    results["explain in Python"] = median_ms(lambda: project.explain(row["sample"]))
    listener = socket.create_server(("127.0.0.1", 0))
    url, opener = (
        f"http://127.0.0.1:{listener.getsockname()[1]}/api",
        build_opener(ProxyHandler({})),
    )

    def get(path):
        return opener.open(f"{url}/{path}").read()

    with serving(project, listener, None):
        first = json.loads(get("gallery"))
        for name, path in {
            "gallery": "gallery",
            "gallery, last page": f"gallery?page={first['pages'] - 1}",
            "gallery, filtered": "gallery?round=1&decision=partial&cluster=0&order=least+sure",
            "sample page": f"samples/{row['sample']}",
            "cluster map": "map",
            "label next": "queue",
            "spot check": "spot-check",
        }.items():
            results[name] = median_ms(lambda path=path: get(path))
        tiles = [f"images/{card['image']}?left=0&top=0&side=200" for card in first["cards"]]
        results["a page's images, in turn"] = median_ms(lambda: list(map(get, tiles)))
    return results


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        ignore = shutil.ignore_patterns(".posewright", ".git", ".dvc")
        copy = Project.open(shutil.copytree(sys.argv[1], Path(scratch, "copy"), ignore=ignore))
        small = measure(copy)
        enlarge(copy)
        save({"as it is": small, "enlarged": measure(copy)}, HERE / "results" / "auditing.json")
