"""Counts and lists as a sentence has them."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(items: Iterable[object], last_word: str = "and", *, limit: int | None = None) -> str:
    """`a, b and c`. Of more than `limit` items, the last are only counted.

    >>> in_words("abc", "or"), in_words("abcde", limit=3)
    ('a, b or c', 'a, b and 3 others')
    """
    shown = list(map(str, items))
    if limit is not None and len(shown) > limit:
        shown[limit - 1 :] = [f"{len(shown) - limit + 1} others"]
    *first, last = shown
    return f"{', '.join(first)} {last_word} {last}" if first else last
