"""Write a finished study into the docs, without its two figures of photographs.

posewright study DIR --lsp DATA/lsp --backgrounds DATA/backgrounds --extended DATA/lspet
python benchmarks/study.py DIR
"""

import shutil
import sys
from pathlib import Path

from running import HERE

from posewright.study.folder import RESULTS, Study
from posewright.study.outcomes import Outcomes
from posewright.study.page import TITLE
from posewright.study.report import sections

DOCS = HERE.parent / "docs"
HEAD = f"""# {TITLE}

`python benchmarks/study.py DIR` writes this page from the [study](study.md) in `DIR`. Its cost and
what follows from it are in the [results](results.md#the-papers-study). Figures 12 and 13 show LSP's
photographs, so only the report has them."""


def table(rows):
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [columns, ["---"] * len(columns), *([r.get(c, "") for c in columns] for r in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def main():
    study, parts = Study.open(Path(sys.argv[1])), [HEAD]
    (DOCS / "study").mkdir(exist_ok=True)
    for section in sections(Outcomes(study)):
        if not any(name.endswith(".jpg") for name in section.figures):
            parts += [f"## {section.title}", section.text]
            parts += [table(section.table)] if section.table else []
            for name, content in section.figures.items():
                (DOCS / "study" / name).write_bytes(content)
                parts.append(f"![{section.title}](study/{name})")
    (DOCS / "study-results.md").write_text("\n\n".join(parts) + "\n")
    shutil.copyfile(study.root / RESULTS, HERE / "results" / "study.json")


if __name__ == "__main__":
    main()
