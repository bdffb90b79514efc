"""Tables for a terminal."""

import sys
import textwrap
from collections.abc import Callable, Sequence

from linreg.extras import OnUse
from linreg.render.content import Cell, Content, Number, Section, extent, shown

WIDTH = 80
_HALVES = {"left": 0, "center": 1, "right": 2}  # of the spare room that goes on the left


def as_text(content: Content) -> str:
    """Within 80 columns, unless the names are long."""
    top = [line for text in (content.title, *content.lead) if text for line in _wrap(text)]
    parts = [top, *map(_section, content.sections)]
    parts.append([line for note in content.notes for line in _wrap(note)])
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def printable(cell: Cell) -> str:
    """``shown``, in characters that the console has: R² may become R2, and a name be escaped."""
    text, encoding = shown(cell), getattr(sys.stdout, "encoding", None) or "utf-8"
    if not text.isascii() and not "²".encode(encoding, "ignore"):
        text = text.replace("²", "2")
    return text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding)


def _wrap(text: str, width: int = WIDTH, indent: str = "  ") -> list[str]:
    text = printable(text)
    if len(text) <= width:
        return [text]
    options = {"break_long_words": False, "break_on_hyphens": False, "subsequent_indent": indent}
    return textwrap.wrap(text, width, **options)  # type: ignore[arg-type]


def _width(text: str) -> int:
    return len(text) if text.isascii() else OnUse("wcwidth").wcswidth(text)


def aligned(cells: Sequence[Cell], show: Callable[[Cell], str] = shown) -> list[str]:
    """Cells as text, with numbers padded to one width so that their points line up."""
    before, after = extent(cells)
    return [
        c.whole.rjust(before) + c.fraction.ljust(after) if isinstance(c, Number) else show(c)
        for c in cells
    ]


def _section(section: Section) -> list[str]:
    columns, widths = [], []
    for at, (cells, side) in enumerate(section.columns()):
        texts = ([printable(section.header[at])] if section.header else []) + aligned(
            cells, printable
        )
        sizes = list(map(_width, texts))
        widths.append(width := max(sizes))
        indents = ((width - size) * _HALVES[side] // 2 for size in sizes)
        columns.append(
            [" " * n + t + " " * (width - s - n) for n, t, s in zip(indents, texts, sizes)]
        )
    gap = next((n for n in (3, 2) if sum(widths) + n * (len(widths) - 1) <= WIDTH), 1)
    if section.prose:
        return _prose(columns, sum(widths[:-1]) + 2 * (len(widths) - 1))
    lines = [(" " * gap).join(row).rstrip() for row in zip(*columns)]
    rule = "-" * (sum(widths) + gap * (len(widths) - 1))
    for row in sorted([*section.rules, 0] if section.header else section.rules, reverse=True):
        lines.insert(row + bool(section.header), rule)
    return lines


def _prose(columns: list[list[str]], margin: int) -> list[str]:
    lines = []
    for *labels, sentences in zip(*columns):
        first, *rest = _wrap(sentences.rstrip(), WIDTH - margin, "")
        lines += ["  ".join([*labels, first]), *(" " * margin + line for line in rest)]
    return lines
