"""The names of a project's files, and the fixed ones that a new project starts with."""

PARAMS = "params.yaml"
DVC_YAML = "dvc.yaml"
DATA = "data"
DVC_LOCK = "dvc.lock"
OUTPUTS = "outputs"
REVIEWS = "reviews"
HOLDS = "holds"
HISTORY = "history"
PROMOTIONS = "promotions.json"
INBOX = "inbox"
HIGHLIGHTS = "highlights"
LOCAL = ".posewright"
"""Belongs to one machine, and can be deleted: the feature cache, the lock, Dagster's history."""
CACHE = f"{LOCAL}/features"
THUMBNAILS = f"{LOCAL}/thumbnails"
TUNING = f"{LOCAL}/tuning"
CHECKPOINTS = f"{LOCAL}/checkpoints"
UPLOADS = f"{LOCAL}/uploads"
TENSORBOARD = f"{LOCAL}/tensorboard"
FOUND = f"{LOCAL}/found.parquet"

# Within the data folder.
ENTRIES = "entries.parquet"
COPIES = "copies.parquet"
SEALED = "sealed.parquet"
IMAGES = "images"
VIDEOS = "videos"

# Within the steps' outputs.
FRAMES = "frames.parquet"
SKELETON = "skeleton.json"
SUBJECTS = "subjects.parquet"
LEFT_OUT = "left_out.parquet"
LEAKS = "leaks.parquet"
CANDIDATES = "candidates.parquet"
PROPOSALS = "proposals.parquet"
PROBABILITIES = "probabilities.parquet"
DECISIONS = "decisions.parquet"
CLUSTERS = "clusters.parquet"
PSEUDO_LABELS = "pseudo_labels.parquet"
REVIEWED = "reviews.parquet"
LEDGER = "ledger.parquet"
POOL = "pool.parquet"
TAGS = "tags.parquet"
ACCURACY = "accuracy.json"
METRICS = "metrics.json"

VERSIONED = (PARAMS, DVC_YAML, DVC_LOCK, f"{DATA}.dvc", "student.dvc", PROMOTIONS)
"""What a run writes for git."""
OWNED = (DATA, OUTPUTS, HISTORY, INBOX, REVIEWS, HOLDS, PROMOTIONS)
PARTIAL = ".*.partial"
"""What is being written, or was when its writer was killed."""
IGNORED = (
    *(f"/{name}" for name in (DATA, OUTPUTS, HISTORY, INBOX, HIGHLIGHTS, LOCAL)),
    *("/.tmp_dagster_home_*", PARTIAL),
)
FIXED_FILES = {
    f"{REVIEWS}/.gitkeep": "",
    f"{HOLDS}/.gitkeep": "",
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
