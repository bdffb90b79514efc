"""Tables for LaTeX with the booktabs package."""

import re
import unicodedata
from collections.abc import Sequence

from linreg.errors import OptionError
from linreg.render.content import Cell, Content, Number, Section, shown

_GREEK = {
    chr(code): rf"$\{name.replace('lamda', 'lambda').replace('omicron', 'mathrm{o}')}$"
    for code in range(ord("α"), ord("ω") + 1)
    if (name := unicodedata.name(chr(code)).split()[-1].lower())
}
_ESCAPES = str.maketrans(
    {
        **{special: rf"\{special}" for special in "&%$#_{}"},
        # At the start of a row, [ and * would be read as arguments of the line break before.
        **{special: f"{{{special}}}" for special in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"$\sim$",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "²": r"\textsuperscript{2}",
        **_GREEK,
    }
)


def as_latex(content: Content) -> str:
    """A ``table`` float. A column of numbers is two columns that meet at the decimal point."""
    lines = [r"\begin{table}[htbp]", r"\centering\small\setlength{\tabcolsep}{3.5pt}"]
    lines += [rf"\caption{{{_escape(content.title)}}}"] if content.title else []
    if content.label:
        if not re.fullmatch(r"[\w:./+-]+", content.label, re.ASCII):
            raise OptionError(f"The label {content.label!r} needs letters, digits and :.-_ only.")
        lines.append(rf"\label{{{content.label}}}")
    lines += (rf"{_escape(line)}\par" for line in content.lead)
    for section in content.sections:
        lines += [r"\medskip", *_section(section), r"\par"]
    lines += [r"\medskip"] if content.notes else []
    lines += (rf"{{\footnotesize {_escape(note)}\par}}" for note in content.notes)
    return "\n".join([*lines, r"\end{table}"])


def _escape(text: Cell) -> str:
    return re.sub(r"-(?=-)", "-{}", shown(text).translate(_ESCAPES))


def _section(section: Section) -> list[str]:
    numeric = [side != "left" for _, side in section.columns()]
    columns = ["r@{}l" if is_numeric else "l" for is_numeric in numeric]
    lines = [rf"\begin{{tabular}}{{{''.join(columns)}}}", r"\toprule"]
    lines += [_row(section.header, numeric), r"\midrule"] if section.header else []
    for at, row in enumerate(section.rows):
        lines += [r"\midrule"] * (at in section.rules) + [_row(row, numeric, section.prose)]
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _row(cells: Sequence[Cell], numeric: list[bool], prose: bool = False) -> str:
    parts = []
    for cell, is_numeric in zip(cells, numeric):
        if isinstance(cell, Number):
            parts.append(f"{_digits(cell.whole)} & {_digits(cell.fraction)}")
        else:
            text = _escape(cell)
            parts.append(rf"\multicolumn{{2}}{{c}}{{{text}}}" if is_numeric else text)
    if prose:
        parts[-1] = rf"\parbox[t]{{0.54\linewidth}}{{\raggedright\strut {parts[-1]}\strut}}"
    return " & ".join(parts) + r" \\"


def _digits(text: str) -> str:
    text = re.sub(r"(?<!e)-", "$-$", text).replace("<", "$<$").replace("[", "{[}")
    return re.sub(r"\*+", r"$^{\g<0>}$", text)
