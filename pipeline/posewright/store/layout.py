"""The names of a project's files, and the fixed ones that a new project starts with."""

PARAMS = "params.yaml"
DVC_YAML = "dvc.yaml"
DATA = "data"
OUTPUTS = "outputs"
LOCAL = ".posewright"
"""Belongs to one machine, and can be deleted: the feature cache, the lock, Dagster's history."""
CACHE = f"{LOCAL}/features"
THUMBNAILS = f"{LOCAL}/thumbnails"
TUNING = f"{LOCAL}/tuning"
FOUND = f"{LOCAL}/found.parquet"

# Within the data folder.
ENTRIES = "entries.parquet"
COPIES = "copies.parquet"
SEALED = "sealed.parquet"
IMAGES = "images"

# Within the steps' outputs.
SKELETON = "skeleton.json"
SUBJECTS = "subjects.parquet"
CANDIDATES = "candidates.parquet"
PROPOSALS = "proposals.parquet"
PROBABILITIES = "probabilities.parquet"
DECISIONS = "decisions.parquet"
CLUSTERS = "clusters.parquet"
PSEUDO_LABELS = "pseudo_labels.parquet"
LEDGER = "ledger.parquet"
METRICS = "metrics.json"

IGNORED = (f"/{DATA}", f"/{OUTPUTS}", f"/{LOCAL}", "/.tmp_dagster_home_*")
FIXED_FILES = {
    "workspace.yaml": """\
load_from:
  - python_module:
      module_name: posewright_assets.definitions
      location_name: posewright
""",
    "dagster.yaml": """\
telemetry:
  enabled: false
""",
}
