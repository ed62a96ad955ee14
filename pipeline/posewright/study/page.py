"""The report as one HTML file, which needs nothing beside it."""

import base64
import mimetypes
from dataclasses import dataclass, field
from html import escape

import pandas as pd

TITLE = "The study of Ukita and Uematsu, run again"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
p { max-width: 50rem }
div { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: left; border-bottom: 1px solid #ddd }
img { display: block; max-width: 100%; margin: 1rem 0 }
"""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    table: list[dict[str, str]] = field(default_factory=list)
    figures: dict[str, bytes] = field(default_factory=dict)
    """By file name."""


def page(sections: list[Section]) -> str:
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{TITLE}</title>',
        f'<link rel="icon" href="data:,"><style>{_STYLE}</style><h1>{TITLE}</h1>',
    ]
    for section in sections:
        parts.append(f"<h2>{escape(section.title)}</h2>")
        parts += [f"<p>{escape(paragraph)}</p>" for paragraph in section.text.split("\n\n")]
        if section.table:
            table = pd.DataFrame(section.table).to_html(index=False, border=0, na_rep="")
            parts.append(f"<div>{table}</div>")
        for name, content in section.figures.items():
            address = f"data:{mimetypes.guess_type(name)[0]};base64,"
            address += base64.b64encode(content).decode()
            parts.append(f'<img alt="{escape(section.title)}" src="{address}">')
    return "\n".join(parts) + "\n"
