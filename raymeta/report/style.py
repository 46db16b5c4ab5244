"""The colours, widths and plain text of every figure."""

import re

# Okabe and Ito's colours, then Tol's: told apart with any common colour blindness.
COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
    "#332288", "#882255", "#999933", "#44aa99", "#661100", "#555555",
)  # fmt: skip
INK, GREY, PALE, GRID = "#1f2933", "#7b8794", "#cbd2d9", "#e4e7eb"
HALF, FULL = 4.8, 9.8  # inches: two figures of the first width share a row of the page

_NOT_IN_XML = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def shortened(name: object, limit: int) -> str:
    """A user's name in at most `limit` characters, all of which XML can hold."""
    text = _NOT_IN_XML.sub(" ", str(name))
    if len(text) <= limit:
        return text
    ending = limit // 3  # names often differ only there
    return text[: limit - ending - 1] + "…" + text[-ending:]
