"""The columns of the tables that users query, with their types in SQL."""

TEXT = "varchar"
ROWS_IN_GROUP = 8192
"""A reader passes over each group of rows that its filter rules out."""

LABEL, PSEUDO_LABEL, ACCEPTED_LABEL = "label", "pseudo-label", "accepted label"
"""The values of `kind`. The last is a pose of the pool that a person has accepted."""

LEDGER_COLUMNS = {
    "round": "bigint",
    **dict.fromkeys(("sample", "image", "source"), TEXT),
    **dict.fromkeys(("left", "top", "right", "bottom"), "double"),
    **dict.fromkeys(("action", "action_by", "model", "model_note", "selector"), TEXT),
    **{"rank": "bigint", "best": "boolean", "subject": "boolean", "score": "double"},
    **dict.fromkeys(("x", "y", "probability"), "double[]"),
    **{"calibrated": "boolean", "margin": "double", "cluster": "bigint"},
    **dict.fromkeys(("map_x", "map_y", "log_bayes_factor", "log_bound"), "double"),
    **{"outlier": "boolean", "kept": "boolean[]"},
    **dict.fromkeys(("decision", "reason", "reviewer", "reviewed_at"), TEXT),
}
TRAINING_COLUMNS = {
    **dict.fromkeys(("model", "sample", "image", "source", "action", "kind"), TEXT),
    **{"round": "bigint", "reviewer": TEXT, "x": "double[]", "y": "double[]"},
}
