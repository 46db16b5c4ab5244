"""Weka's ARFF."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from raymeta.data.formats.cells import CellParser
from raymeta.data.formats.delimited import Dialect, read_rows
from raymeta.data.formats.streams import split_at
from raymeta.data.request import Request
from raymeta.data.table import Table
from raymeta.data.vocabulary import identifier_kind
from raymeta.errors import UserError

START = re.compile(r"(?:\s*+%.*+)*+\s*@relation", re.IGNORECASE)
_DATA = re.compile(r"^[ \t]*@data.*\n?", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+(?:'((?:\\.|[^'\\])*)'|"([^"]*)"|([^\s{]+))\s*(.*)""",
    re.IGNORECASE | re.MULTILINE,
)
_COMMENT = re.compile(r"^[ \t]*%.*", re.MULTILINE)


def read_arff(blocks: Iterator[str], share_read: Callable[[], float], request: Request) -> Table:
    """The implied target is the attribute called `class` or else, if it is nominal, the last."""
    top, rest = split_at(blocks, _DATA, "This ARFF file has no @data section.")
    attributes = _ATTRIBUTE.findall(top)
    names = ["".join(attribute[:3]).replace("\\'", "'") for attribute in attributes]
    rest = _COMMENT.sub("", rest)
    if not names or rest.lstrip().startswith("{"):
        raise UserError("This ARFF file is sparse or has no attributes. Save it as dense ARFF or as CSV.")
    dialect = Dialect("," if "," in rest else " ", "'" if rest.count("'") > rest.count('"') else '"')
    spelled = [position for position, name in enumerate(names) if identifier_kind(name)]
    parser = CellParser(names, replace(request, decimal="point"), spelled)
    body = chain([rest], (_COMMENT.sub("", block) if "%" in block else block for block in blocks))
    table = read_rows(body, dialect, parser, share_read, line=top.count("\n") + 1)
    table.nominal = {
        position for position, attribute in enumerate(attributes) if attribute[3].startswith("{")
    }
    last = names[-1] if len(names) - 1 in table.nominal else None
    table.target = next((name for name in names if name.casefold() == "class"), last)
    return table
