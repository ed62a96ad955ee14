"""The leak guard: what stays out of training, because test or validation data is too like it."""

import pandas as pd

from posewright.params import GuardParams

COPY = ["first", "second"]
"""The columns of a table of copies: the hashes of two images, in no order."""


def leaks(entries: pd.DataFrame, copies: pd.DataFrame, params: GuardParams) -> pd.DataFrame:
    """One row for each `image` that is held back, with its `source` and the `reason`.

    `original` and `original_image` are the source and hash of the image that it gives away.
    """
    of_test = leaks_of_test(entries, copies, params)
    rest = entries[(entries["role"] != "test") & ~entries["image"].isin(of_test["image"])]
    validation = rest[rest["validation"].astype(bool)]
    others = rest[~rest["image"].isin(validation["image"])]
    # The only video has to be on both sides.
    shared = validation["video"].isin(others["video"][others["role"] == "labelled"])
    validation = validation.assign(video=validation["video"].mask(shared))
    of_validation = _leaks(validation, others, copies, params, "validation")
    return pd.concat([of_test, of_validation], ignore_index=True)


def leaks_of_test(entries: pd.DataFrame, copies: pd.DataFrame, params: GuardParams) -> pd.DataFrame:
    is_test = entries["role"] == "test"
    return _leaks(entries[is_test], entries[~is_test], copies, params, "test")


def without_leaks(entries: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    return entries[(entries["role"] == "test") | ~entries["image"].isin(found["image"])]


def _leaks(
    held: pd.DataFrame, others: pd.DataFrame, copies: pd.DataFrame, params: GuardParams, split: str
) -> pd.DataFrame:
    others = others.drop_duplicates("image")
    source = dict(zip(held["image"], held["source"], strict=True))
    pairs = [*copies[COPY].itertuples(index=False), *copies[COPY[::-1]].itertuples(index=False)]
    framed = held.dropna(subset="video")
    ways = {
        "the same file as": others["image"].where(others["image"].isin(source)),
        "a copy of": others["image"].map({a: b for a, b in pairs if params.copies and b in source}),
        "from the video of": _same_video(framed if params.videos else framed.head(0), others),
    }
    found = [
        others[["image", "source"]].assign(
            original_image=original,
            original=original.map(source),
            reason=f"{way} the {split} image",
        )[original.notna()]
        for way, original in ways.items()
    ]
    return pd.concat(found, ignore_index=True).drop_duplicates("image").astype(str)


def _same_video(held: pd.DataFrame, others: pd.DataFrame) -> pd.Series[str]:
    """A name with a hash also matches the bare name, which is all that annotations give."""
    named = dict(zip(held["video"], held["image"], strict=True))
    bare = {name.rpartition("#")[0]: image for name, image in named.items()}
    videos = others["video"].astype("str")
    return videos.map(bare | named).fillna(videos.str.replace("#[^#]*$", "", regex=True).map(named))
