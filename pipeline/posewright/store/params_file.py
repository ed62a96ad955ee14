"""`params.yaml`: reading it, and changing values in it while keeping the user's comments."""

import difflib
import io
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter

from posewright.errors import UserError
from posewright.params import Params, Section, locate

MAX_BYTES = 100_000


def load_params(path: Path, changes: Mapping[str, Any] | None = None) -> tuple[Params, str]:
    """The file's parameters with `changes`, by dotted key; and the text that would store them.

    The text names every parameter, also those left to their defaults, as DVC needs.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: larger than the limit of {MAX_BYTES // 1000} kB.")
        text = path.read_text(encoding="utf-8-sig")
        return _parse(text, path, changes) if changes else _unchanged(text, path)
    except (YAMLError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(
            f"{path}: not valid YAML in UTF-8. {' '.join(str(error).split())}"
        ) from error


@lru_cache(maxsize=8)
def _unchanged(text: str, path: Path) -> tuple[Params, str]:
    """A run reads the file for every step, and YAML with comments is slow to parse."""
    return _parse(text, path, {})


def _parse(text: str, path: Path, changes: Mapping[str, Any]) -> tuple[Params, str]:
    document = YAML().load(text) or CommentedMap()
    if not isinstance(document, dict):
        raise UserError(f"{path}: must be a mapping of parameters to values.")
    params = _apply(document, changes, path.name)
    incomplete = _complete(document, params.model_dump(mode="json"))
    return params, _dump(document) if changes or incomplete else text


def new_params_text(changes: Mapping[str, Any]) -> str:
    """A whole `params.yaml`, with each parameter's meaning beside it."""
    return _dump(_commented(defaults_with(changes)))


def defaults_with(changes: Mapping[str, Any]) -> Params:
    return _apply({}, changes, "params.yaml")


def parse_setting(setting: str) -> tuple[str, Any]:
    """`key=value`, with the value in YAML."""
    key, equals, text = setting.partition("=")
    if not (equals and key.strip() and text.strip()):
        raise UserError(f"--set {setting}: write it as key=value, such as selection.precision=0.9.")
    try:
        return key.strip(), YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        if key.strip() == "schedule.cron":  # to YAML, a leading * starts an alias
            return key.strip(), text
        raise UserError(f"--set {setting}: the value is not valid YAML.") from error


def fields(section: type[Section] = Params, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every parameter, by dotted key."""
    for name, info in section.model_fields.items():
        kinds = (info.annotation, *get_args(info.annotation))
        inner = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)]
        yield from fields(inner[0], f"{prefix}{name}.") if inner else [(prefix + name, info)]


def _apply(document: dict[str, Any], changes: Mapping[str, Any], file: str) -> Params:
    known = dict(fields())
    for key, value in changes.items():
        if key not in known:
            raise _unknown(key, "")
        section, name = locate(document, key)
        section[name] = value
    try:
        return Params.model_validate(document)
    except ValidationError as error:
        problems = error.errors()
        parts = [str(part) for part in problems[0]["loc"]]
        if problems[0]["type"] == "extra_forbidden":
            raise _unknown(".".join(parts), f"{file}: ") from None
        key = parts[0] if parts[0] in known else ".".join(parts[:2])
        same = [p["msg"] for p in problems if ".".join(map(str, p["loc"])).startswith(key)]
        rules = " or ".join(message.removeprefix("Input should be ") for message in same)
        value = problems[0]["input"]
        secret = key == "compute.broker"  # what is wrong with it may be a password
        shown = "that" if secret or isinstance(value, dict | list) else repr(value)
        where = "" if key in changes else f"{file}: "
        raise UserError(f"{where}{key} cannot be {shown}. It should be {rules}.") from None


def _unknown(key: str, where: str) -> UserError:
    known = [name for name, _ in fields()]
    close = [name for name in known if key in name.split(".")]
    close = close or difflib.get_close_matches(key.lower(), known, n=1)
    hint = (
        f"Did you mean {' or '.join(close)}?"
        if close
        else "A new project's params.yaml lists them all."
    )
    return UserError(f"{where}{key} is not a parameter. {hint}")


def _complete(document: dict[str, Any], values: dict[str, Any]) -> bool:
    """Put what `document` lacks into it, and say whether it lacked anything."""
    lacked = False
    for name, value in values.items():
        if name not in document:
            document[name], lacked = value, True
        elif isinstance(value, dict):
            lacked |= _complete(document[name], value)
    return lacked


def _commented(section: Section) -> CommentedMap:
    document = CommentedMap()
    values = section.model_dump(mode="json")
    for name, info in type(section).model_fields.items():
        if isinstance(inner := getattr(section, name), Section):
            document[name] = _commented(inner)
            document.yaml_set_comment_before_after_key(name, before="\n")
        else:
            document[name] = (
                YAML().load(str(values[name])) if isinstance(inner, tuple) else values[name]
            )
            document.yaml_add_eol_comment(
                " ".join((info.description or "").split()), name, column=26
            )
    return document


class _Representer(RoundTripRepresenter):
    """Spells out `null`. It is a subclass because DVC writes its files with the original."""


_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def _dump(document: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1000
    yaml.Representer = _Representer
    yaml.dump(document, text)
    return text.getvalue()
