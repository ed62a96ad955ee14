"""Action tags: their spelling, and who gave them."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

TAGGER = "classifier "
"""With a classifier's hash, the `action_by` of an automatic tag."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def normal_tag(tag: str) -> str:
    """Tags that differ only in letter case or spacing name the same action."""
    return " ".join(_CONTROL.sub(" ", tag).lower().split())


def is_automatic(action_by: pd.Series[str]) -> pd.Series[bool]:
    return action_by.astype("str").str.fullmatch(TAGGER + "[0-9a-f]{16}", na=False)
