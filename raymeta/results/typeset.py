"""Tables for a paper, as Markdown and LaTeX. Names stay text in both."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

# Sizes are in digits and lines of \footnotesize. The first two fit a page of LaTeX's plain article class.
NARROW, PAGE_LINES = 78, 44
WIDE = 135  # for a journal's full width, on which it shrinks by a quarter at most
COLUMN_GAP = 1.5
SHORTEST_HEADING, LONGEST_CELL = 12, 22  # characters on a line; longer text is broken


class Cell(NamedTuple):
    text: str
    bold: bool = False
    mark: str = ""  # of a test: +, = or -


Row = Sequence[Cell]


@dataclass(frozen=True)
class Table:
    """The first `keys` columns name the rows. The rows of a group stay on one page."""

    header: Sequence[str]
    groups: Sequence[Sequence[Row]]
    keys: int = 1
    footer: Sequence[Row] = ()
    note: str = ""


def to_markdown(tables: Sequence[Table]) -> str:
    return "\n".join(map(_markdown_table, tables))


def _markdown_table(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _on_one_line(text))

    def written(cell: Cell) -> str:
        text = f"**{escaped(cell.text)}**" if cell.bold else escaped(cell.text)
        return f"{text} {cell.mark}".rstrip()

    rule = ["---" if column < table.keys else "---:" for column in range(len(table.header))]
    body = [list(map(written, row)) for rows in (*table.groups, table.footer) for row in rows]
    lines = [f"| {' | '.join(row)} |\n" for row in (list(map(escaped, table.header)), rule, *body)]
    return "".join(lines) + (f"\n{escaped(table.note)}\n" if table.note else "")


# LaTeX sets \@nodocument to \relax at \begin{document}, which tells a file whether it stands alone.
_OPENING = r"""% Compile this file, or \input it into your own document. It needs no package.
\begingroup\expandafter\endgroup\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\raymetaend{}\else
  \documentclass{article}\usepackage[margin=25mm]{geometry}\usepackage{graphicx}
  \pagestyle{empty}\begin{document}\def\raymetaend{\end{document}}\fi
\begingroup\footnotesize\setlength{\tabcolsep}{3pt}
"""
_CLOSING = "\\endgroup\n\\raymetaend\n"
_IF_WIDE = "\\ifdim\\ifdefined\\resizebox\\linewidth\\else 0pt\\fi>440pt % a wide page, with graphicx\n"
# In a narrower column than it was made for, a block shrinks if graphicx is loaded.
_PLACING = r"""\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\par\noindent\makebox[\linewidth]{\usebox0}\par\medskip
"""


def to_latex(tables: Sequence[Table]) -> str:
    """Plain `tabular`s, cut into blocks that fit a page. Each block repeats the heading and the keys."""
    parts = []
    for table in tables:
        layout = _Layout(table)
        narrow, wide = layout.blocks(NARROW), layout.blocks(WIDE)
        parts.append(narrow if wide == narrow else f"{_IF_WIDE}{wide}\\else % a narrow page\n{narrow}\\fi\n")
        if table.note:
            parts.append(f"\\noindent {latex_text(table.note)}\\par\\bigskip\n")
    return _OPENING + "".join(parts) + _CLOSING


class _Layout:
    def __init__(self, table: Table) -> None:
        self._table = table
        rows = [row for rows in (*table.groups, table.footer) for row in rows]
        columns = [[row[column] for row in rows] for column in range(len(table.header))]
        self._has_marks = [any(cell.mark for cell in cells) for cells in columns]
        self._headings = []
        self._widths = []
        for heading, cells, has_marks in zip(table.header, columns, self._has_marks, strict=True):
            body = max((_width(_lines(cell.text, LONGEST_CELL), cell.bold) for cell in cells), default=0)
            body += 2 if has_marks else 0
            self._headings.append(_lines(heading, max(int(body), SHORTEST_HEADING)))
            self._widths.append(max(body, _width(self._headings[-1])) + COLUMN_GAP)

    def blocks(self, width: int) -> str:
        pages = list(self._row_blocks())
        parts = []
        for columns in self._column_blocks(width):
            for groups in pages:
                footer = self._table.footer if groups is pages[-1] else ()
                parts.append(f"\\sbox0{{{self._tabular(columns, groups, footer)}}}\n{_PLACING}")
        return "".join(parts)

    def _column_blocks(self, width: int) -> list[list[int]]:
        """As few blocks as fit, about equally wide."""
        keys = list(range(self._table.keys))
        others = range(len(keys), len(self._widths))
        room = width - sum(self._widths[: len(keys)])
        for count in range(1, len(others) + 1):
            size = math.ceil(len(others) / count)
            blocks = [others[first : first + size] for first in range(0, len(others), size)]
            if size == 1 or all(sum(self._widths[column] for column in block) <= room for block in blocks):
                return [[*keys, *block] for block in blocks]
        return [keys]

    def _row_blocks(self) -> Iterator[list[Sequence[Row]]]:
        block: list[Sequence[Row]] = []
        height = 0
        for group in self._table.groups:
            for first in range(0, len(group), PAGE_LINES // 2):  # a group that is too long is cut after all
                rows = group[first : first + PAGE_LINES // 2]
                lines = sum(max(len(_lines(cell.text, LONGEST_CELL)) for cell in row) for row in rows)
                if block and height + lines > PAGE_LINES:
                    yield block
                    block, height = [], 0
                block.append(rows)
                height += lines
        yield block

    def _tabular(self, columns: list[int], groups: Sequence[Sequence[Row]], footer: Sequence[Row]) -> str:
        sides = ["l" if column < self._table.keys else "r" for column in columns]
        headings = [
            _stacked(self._headings[column], side, "b") for column, side in zip(columns, sides, strict=True)
        ]
        lines = [rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\hline\noalign{\smallskip}"]
        lines += [" & ".join(headings) + r" \\", r"\hline\noalign{\smallskip}"]

        def written(row: Row) -> str:
            return " & ".join(self._cell(row[column], column) for column in columns) + r" \\"

        for rows in groups:
            lines += map(written, rows)
            if len(rows) > 1:
                lines.append(r"\noalign{\smallskip}")
        if footer:
            lines += [r"\hline\noalign{\smallskip}", *map(written, footer)]
        return "\n".join([*lines, r"\hline", r"\end{tabular}"])

    def _cell(self, cell: Cell, column: int) -> str:
        is_key = column < self._table.keys
        text = _stacked(_lines(cell.text, LONGEST_CELL), "l" if is_key else "r", "t")
        if not is_key and text.startswith("-"):
            text = "$-$" + text[1:]
        if cell.bold:
            text = rf"\textbf{{{text}}}"
        if self._has_marks[column]:  # a box of one width keeps the digits in line
            text += rf"\makebox[1.1em][r]{{${cell.mark}$}}" if cell.mark else r"\hspace*{1.1em}"
        return text


def _lines(text: str, width: int) -> list[str]:
    """Broken after spaces and marks, or else wherever it must be."""
    if len(text) <= width:
        return [_on_one_line(text)]
    pieces = re.findall(rf"[^ :_./-]{{1,{LONGEST_CELL}}}[ :_./-]?|.", _on_one_line(text))
    lines = [""]
    for piece in pieces:
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]


def _width(lines: list[str], bold: bool = False) -> float:
    """Roughly, in digits."""
    widest = max(sum(map(_character_width, line)) for line in lines)
    return 1.15 * widest if bold else widest


def _character_width(character: str) -> float:
    if "U+" in _as_latex(character):
        return 7
    if character in " .,:;ijl()[]|-":
        return 0.6
    is_wide = character.isupper() or character in "mw+=%&#@<>" or not character.isascii()
    return 1.6 if is_wide else 1


def _stacked(lines: list[str], side: str, anchor: str) -> str:
    if len(lines) == 1:
        return latex_text(lines[0])
    body = r"\\".join(map(latex_text, lines))
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"


_SPECIAL = {
    **{mark: "\\" + mark for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*`"},  # these mean something after a row's end, or in ligatures
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "²": "$^2$",
    "±": r"$\pm$",
    "∞": r"$\infty$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MICRO SIGN}": r"$\mu$",
    "\N{EN DASH}": "--",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_GREEK = re.compile(
    "alpha|beta|epsilon|zeta|eta|iota|kappa|mu|nu|rho|tau|chi|"
    "[gG]amma|[dD]elta|[tT]heta|[lL]ambda|[xX]i|[pP]i|[sS]igma|[pP]hi|[pP]si|[oO]mega"
)


def latex_text(text: str) -> str:
    """Text that every LaTeX engine prints as it is, from ASCII alone."""
    return "".join(map(_as_latex, _on_one_line(text).replace("--", "-\0-")))


def _as_latex(character: str) -> str:
    if character == "\0":  # between two hyphens, which would join into a dash
        return "{}"
    if character in _SPECIAL or character.isascii():
        return _SPECIAL.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    name = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split()
    if name[:1] == ["GREEK"]:
        command = name[-1].lower() if character.islower() else name[-1].capitalize()
        if _GREEK.fullmatch(command):
            return f"$\\{command}$"
    return f"{{\\tiny U+{ord(character):X}}}"  # pdfLaTeX has no glyph for it


def _on_one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)
