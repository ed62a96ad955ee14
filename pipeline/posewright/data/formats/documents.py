"""JSON, YAML and XML files, within limits, with any fault as a message that says where it is."""

import io
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from posewright.data.images import read_content
from posewright.errors import UserError

MAX_BYTES = 1_000_000_000
MAX_YAML_BYTES = 1_000_000
MAX_DEPTH = 200  # which is also pydantic's limit for JSON


class Record(BaseModel):
    """The fields that a reader uses. All others are passed over."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_content(path, limit)), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None


def read_json[T](path: Path, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_json(read_text(path))
    except ValidationError as error:
        raise _fault(path, error) from None


def read_yaml[T](path: Path, shape: type[T]) -> T:
    text = read_text(path, MAX_YAML_BYTES)
    try:
        depth = 0
        for event in YAML(typ="safe", pure=True).parse(text):
            kind = type(event).__name__
            depth += kind.endswith("StartEvent") - kind.endswith("EndEvent")
            _check_depth(path, depth)
        values: Any = YAML(typ="safe", pure=True).load(text)
        return TypeAdapter(shape).validate_python(values)
    except ValidationError as error:
        raise _fault(path, error) from None
    except (YAMLError, ValueError) as error:
        raise UserError(f"{path}: not valid YAML ({' '.join(str(error).split())}).") from None


def read_xml(path: Path) -> Element:
    depth = 0
    try:
        events = iterparse(io.BytesIO(read_content(path, MAX_BYTES).lstrip()), ("start", "end"))
        for event, _ in events:
            depth += 1 if event == "start" else -1
            _check_depth(path, depth)
    except DefusedXmlException:
        raise UserError(f"{path}: declares an XML entity, which is never expanded.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise UserError(f"{path}: not valid XML ({error}).") from None
    root: Element = events.root
    return root


def _check_depth(path: Path, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UserError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels.")


def _fault(path: Path, error: ValidationError) -> UserError:
    first = error.errors(include_input=False)[0]
    if "recursion limit" in first["msg"]:
        _check_depth(path, MAX_DEPTH + 1)
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    return UserError(f"{path}: {place.lstrip('.')}{': ' * bool(place)}{first['msg']}.")
