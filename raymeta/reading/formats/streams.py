"""Files to bytes, and bytes to text."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import chardet

from raymeta.errors import UserError, listing
from raymeta.reading.formats import limits

BLOCK = 1 << 22
FEWEST_LINES = 4  # in a block, so that the first shows the header and some data even of a very wide table
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "mac-roman")
WORD_ENDS = bytes.maketrans(bytes(range(32)) + b",;", b" " * 34)
UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
ZIP = b"PK\x03\x04"
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
DOMINANT = 10  # a file this many times as large as any other in its archive is the data
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


@dataclass
class Source:
    """The unpacked bytes of a file."""

    stream: IO[bytes]
    measured: IO[bytes]  # a stream of known `size`, whose position tells how much has been read
    size: int
    packed: bool = False
    member: str | None = None  # the file that was chosen from an archive of several

    def share_read(self) -> float:
        """Above 0. It projects the size of the whole, so a file past a limit is not read through."""
        return max(self.measured.tell(), 1) / max(self.size, 1)

    def start(self, size: int) -> bytes:
        head = self.stream.read(size)
        self.stream.seek(0)
        return head

    def seekable(self) -> IO[bytes]:
        """A stream that is quick to jump about in, as binary formats need."""
        if not self.packed:
            return self.stream
        whole = io.BytesIO()
        while block := self.stream.read(BLOCK):
            whole.write(block)
            limits.check_bytes(whole.tell() / self.share_read(), limits.MOST_PACKED_BYTES)
        whole.seek(0)
        return whole


@contextmanager
def open_source(path: str | os.PathLike[str], member: str | None = None) -> Iterator[Source]:
    """Open a file, through gzip, bzip2, xz or zip if it is packed. Failures name the file."""
    path = Path(path).expanduser()
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise UserError(
            f"{str(path)!r} {'is a folder' if path.is_dir() else problem}. Give the path of a data file."
        )
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            yield _unpacked(Source(raw, raw, path.stat().st_size), member, stack)
    except UserError as error:
        raise UserError(f"{path.name}: {error.args[0]}") from None
    except MemoryError:
        raise UserError(
            f"{path.name} needs more memory than this process can have. {limits.USE_A_PART}"
        ) from None
    except DAMAGE as error:
        raise UserError(
            f"{path.name} cannot be read ({error}). Check that it is whole and readable."
        ) from None


def _unpacked(file: Source, member: str | None, stack: ExitStack) -> Source:
    start = file.start(8)
    for pattern, unpack in UNPACKERS.items():
        if re.match(pattern, start):
            return Source(stack.enter_context(unpack(file.stream)), file.stream, file.size, packed=True)
    if start.startswith(ZIP):
        archive = stack.enter_context(zipfile.ZipFile(file.stream))
        if WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            return _open_member(archive, member, stack)
        file.stream.seek(0)
    return file


def _open_member(archive: zipfile.ZipFile, name: str | None, stack: ExitStack) -> Source:
    files = [
        info
        for info in sorted(archive.infolist(), key=lambda info: -info.file_size)
        if not info.is_dir() and not PurePosixPath(info.filename).name.startswith(".")
    ]
    if not files:
        raise UserError("The archive holds no file.")
    named = [info for info in files if name in (info.filename, PurePosixPath(info.filename).name)]
    is_one_of_several = len(files) > 1
    if not named and is_one_of_several and (name or files[0].file_size < DOMINANT * files[1].file_size):
        raise UserError(
            f"The archive holds {listing(info.filename for info in files)}. Pick one with `--sheet`."
        )
    info = named[0] if named else files[0]
    if info.flag_bits & 1:
        raise UserError("The archive has a password. Unpack it first.")
    limits.check_bytes(info.file_size, limits.MOST_BYTES)
    stream = stack.enter_context(archive.open(info))
    member = info.filename if named or is_one_of_several else None
    return Source(stream, stream, info.file_size, packed=True, member=member)


class TextBlocks:
    """A file's text, in blocks of whole lines with "\\n" line ends. No block ends inside a quoted cell."""

    def __init__(self, source: Source) -> None:
        self.share_read = source.share_read
        self._blocks = _decoded_blocks(source)
        self._next: str | None = next(self._blocks, "").lstrip("\ufeff")

    def __iter__(self) -> Iterator[str]:
        if self._next is not None:
            block, self._next = self._next, None
            yield block
        yield from self._blocks

    def peek(self) -> str:
        """The block that comes next."""
        return self._next or ""

    def skip(self, characters: int) -> None:
        """Pass over the start of the block that comes next."""
        self._next = self.peek()[characters:]

    def read_through(self, mark: re.Pattern[str]) -> str | None:
        """The text up to the end of `mark`, or None if there is no such mark."""
        passed: list[str] = []
        for block in self._checked():
            if found := mark.search(block):
                self._next = block[found.end() :]
                return "".join([*passed, block[: found.end()]])
            passed.append(block)
        return None

    def read(self) -> str:
        return "".join(self._checked(projected=True))

    def _checked(self, *, projected: bool = False) -> Iterator[str]:
        """The blocks, for a caller that holds them all. `projected` says that it reads to the end."""
        size = 0
        while block := self._next or next(self._blocks, ""):
            self._next = None
            size += len(block)
            limits.check_bytes(size / self.share_read() if projected else size, limits.MOST_PACKED_BYTES)
            yield block


def _decoded_blocks(source: Source) -> Iterator[str]:
    sample = _telling_words(source.start(BLOCK))
    encoding = chardet.detect(sample, include_encodings=UNICODE + CODE_PAGES)["encoding"]
    if encoding is None:
        raise UserError("This is not a table. Save it as CSV, Excel or Parquet.")
    size = 0
    with io.TextIOWrapper(source.stream, encoding, errors="replace") as stream:
        while block := stream.read(BLOCK):
            block += "".join(_line(stream) for _ in range(FEWEST_LINES))
            while '"' in block and block.count('"') % 2 and len(block) < 2 * BLOCK:
                rest = _to_next_quote(stream)
                if not rest:
                    break
                block += rest
            yield block
            size += len(block)
            limits.check_bytes(size / source.share_read(), limits.MOST_BYTES)


def _telling_words(head: bytes) -> bytes:
    """A table is mostly digits, which say nothing of its encoding and would drown the few words that do."""
    if b"\0" in head:  # wide characters cannot be cut at single bytes
        return head
    if head.isascii():
        return b""
    words = head.translate(WORD_ENDS).split()
    return b" ".join(dict.fromkeys(word for word in words if not word.isascii()))


def _line(stream: IO[str]) -> str:
    line = stream.readline(limits.MOST_LINE_CHARACTERS)
    if len(line) == limits.MOST_LINE_CHARACTERS:
        raise UserError(f"A line is longer than the limit of {len(line):,} characters. Is this a table?")
    return line


def _to_next_quote(stream: IO[str]) -> str:
    """The lines up to the end of a quoted cell that holds line breaks."""
    lines = []
    size = 0
    while size < BLOCK and (line := _line(stream)):
        lines.append(line)
        size += len(line)
        if '"' in line:
            break
    return "".join(lines)


def read_text(path: str | os.PathLike[str]) -> str:
    """Read a text file of modest size, whatever its encoding and packing.

    Parameters
    ----------
    path : path

    Returns
    -------
    str
        With "\\\\n" line ends.
    """
    with open_source(path) as source:
        return TextBlocks(source).read()
