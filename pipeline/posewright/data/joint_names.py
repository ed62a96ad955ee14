"""What a joint's name says: which joint it is, however it is spelt, and on which side."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_WORD = re.compile(r"(?i:left|right)|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}
_SIDE_AND_END = re.compile(r"[lr][fhb]|[fhb][lr]")  # LF for left front, and the like


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?i)^(left|right)|(left|right)$", r" \g<0> ", name)
    return tuple(word.casefold() for word in _WORD.findall(unicodedata.normalize("NFKC", spaced)))


def joint_key(name: str) -> str:
    """The same for `left_eye`, `Left Eye`, `L_Eye` and `eyeL`."""
    words = _words(name)
    sides = [_SIDES[word] for word in words if word in _SIDES]
    return " ".join([*sides, "".join(word for word in words if word not in _SIDES)]).strip() or name


def is_sided(name: str) -> bool:
    return any(word in _SIDES or _SIDE_AND_END.fullmatch(word) for word in _words(name))


def pairs_from_names(joints: Sequence[str]) -> list[tuple[str, str]]:
    """(left, right) for names that differ only in left and right, or in a word's outer l and r."""
    by_words = {_words(joint): joint for joint in joints}
    pairs: dict[str, str] = {}
    for joint in joints:
        words = _words(joint)
        for position, word in enumerate(words):
            for mirrored in ("right",) if word == "left" else _l_to_r(word):
                twin = by_words.get((*words[:position], mirrored, *words[position + 1 :]))
                if twin and not {joint, twin} & {*pairs, *pairs.values()}:
                    pairs[joint] = twin
    return list(pairs.items())


def _l_to_r(word: str) -> list[str]:
    return [f"r{word[1:]}"] * word.startswith("l") + [f"{word[:-1]}r"] * word.endswith("l")
