"""The figures of Ukita and Uematsu (CVIU 2018), and the run that stands for each of their rows."""

from typing import NamedTuple

JOINTS = ("head", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
ACTIONS = (
    *("athletics", "badminton", "baseball", "gymnastics"),
    *("soccer", "tennis", "volleyball", "general"),
)


class Row(NamedTuple):
    title: str
    run: str
    pck: tuple[float, ...] = ()
    """By joint and then the mean, for a row that the paper has."""
    initial: bool = False
    """The run's initial model, in place of its final one."""


def _row(title: str, run: str, pck: str, initial: bool = False) -> Row:
    return Row(title, run, tuple(map(float, pck.split())), initial)


# fmt: off
ROWS = {
    "e": _row("tree, half", "lsp-tree-supervised", "88.8 75.7 69.3 61.9 71.2 67.0 58.8 70.4", True),
    "tree control": Row("tree, half, equal steps", "lsp-tree-supervised"),
    "f": _row("tree, full", "lsp-full-tree-supervised", "91.8 78.2 71.8 65.5 73.3 70.2 63.4 73.4"),
    "g": _row("tree, semi", "lsp-tree-semi", "89.0 77.8 69.7 61.9 71.8 67.4 58.9 70.9"),
    "h": _row("tree, weak", "lsp-tree-weak", "89.0 78.0 70.0 61.7 72.1 67.8 58.9 71.1"),
    "i": _row("tree, weakc", "lsp-tree-weakc", "91.5 78.0 71.1 62.6 73.1 68.7 62.3 72.5"),
    "j": _row("half", "lsp-heatmap-supervised", "89.1 75.8 61.9 58.6 71.7 64.8 58.9 68.7", True),
    "control": Row("half, equal steps", "lsp-heatmap-supervised"),
    "k": _row("full", "lsp-full-heatmap-supervised", "93.5 83.1 69.7 68.9 81.4 73.7 65.0 76.5"),
    "l": _row("semi", "lsp-heatmap-semi", "90.2 77.4 62.5 58.6 73.0 64.5 58.4 69.2"),
    "m": _row("weak", "lsp-heatmap-weak", "90.7 78.0 63.2 59.2 74.1 66.3 58.4 70.0"),
    "n": _row("weakc", "lsp-heatmap-weakc", "92.1 82.0 67.6 63.3 78.8 70.6 60.5 73.6"),
    "default": Row("default", "lsp-heatmap-default"),
    "p": _row("extended, full", "extended-full-heatmap-supervised",
              "96.9 87.1 80.4 75.1 86.5 83.2 81.0 84.3"),
    "q": _row("extended, semi", "extended-heatmap-semi", "91.9 79.2 67.8 60.5 79.9 70.4 63.5 73.3"),
    "r": _row("extended, weak", "extended-heatmap-weak", "93.2 81.8 69.0 61.5 83.7 71.7 64.7 75.1"),
    "s": _row("extended, weakc", "extended-heatmap-weakc",
              "94.0 84.4 74.7 68.7 83.0 79.8 72.1 79.5"),
    "extended default": Row("extended, default", "extended-heatmap-default"),
    "v": _row("MPII, full", "mpii-full-heatmap-supervised",
              "97.8 92.5 87.0 83.9 91.5 90.8 89.9 90.5"),
    "w": _row("MPII, semi", "mpii-heatmap-semi", "92.4 80.8 70.3 65.7 82.5 73.3 68.8 76.3"),
    "x": _row("MPII, weak", "mpii-heatmap-weak", "93.0 82.2 73.2 69.5 83.9 77.5 72.1 77.5"),
    "y": _row("MPII, weakc", "mpii-heatmap-weakc", "93.6 85.1 76.3 71.0 85.2 80.6 77.8 81.4"),
    "z": _row("COCO, semi", "coco-heatmap-semi", "95.5 84.1 71.8 65.9 85.9 74.2 70.6 78.3"),
}
# fmt: on
COUNTS = {
    "LSP, labelled": (20, 62, 74, 46, 71, 51, 40, 136),
    "LSP, weak": (13, 68, 85, 57, 56, 47, 36, 138),
    "LSP, test": (46, 127, 137, 128, 125, 93, 87, 257),
    "LSP extended": (543, 1, 101, 8547, 15, 1, 4, 788),
    "MPII": (284, 83, 208, 205, 149, 176, 105, 26735),
}
BY_ACTION = {
    "j": (68.6, 66.7, 67.5, 69.5, 69.2, 71.9, 67.7, 68.9),
    "v": (91.6, 90.7, 90.8, 91.0, 89.6, 90.6, 90.1, 90.5),
    "y": (84.8, 75.4, 80.2, 80.5, 86.4, 80.2, 78.3, 83.9),
}
PCKH = {"supervised": 75.9, "weakc": 83.4}
STAND_INS = {"v": ("p", "k"), "w": ("q", "l"), "y": ("s", "n")}
"""For a row that needs MPII: that with LSP extended, and else that with LSP alone."""
