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
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "mac-roman")
WORD_ENDS = bytes.maketrans(bytes(range(32)) + b",;", b" " * 34)
UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
DOMINANT = 10  # a file this many times as large as any other in its archive is the data


@dataclass
class Source:
    """The unpacked bytes of a file."""

    stream: IO[bytes]
    share_read: Callable[[], float]
    packed: bool = False
    member: str | None = None  # the file that was chosen from an archive of several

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
        problem = "is a folder" if path.is_dir() else "is not a file" if path.exists() else "does not exist"
        raise UserError(f"{str(path)!r} {problem}. Give the path of a data file.")
    try:
        with ExitStack() as stack:
            raw, size = stack.enter_context(path.open("rb")), max(1, path.stat().st_size)
            source = Source(raw, lambda: max(raw.tell(), 1) / size)
            magic = source.start(8)
            for mark, unpack in UNPACKERS.items():
                if magic.startswith(mark):
                    source = Source(stack.enter_context(unpack(raw)), source.share_read, packed=True)
            if magic.startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(raw))
                if WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    source = _open_member(archive, member, stack)
                else:
                    raw.seek(0)
            yield source
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None
    except MemoryError:
        raise UserError(
            f"{path.name} needs more memory than this process can have. {limits.USE_A_PART}"
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        raise UserError(
            f"{path.name} cannot be read ({error}). Check that it is whole and readable."
        ) from None


def _open_member(archive: zipfile.ZipFile, name: str | None, stack: ExitStack) -> Source:
    files = [
        info
        for info in sorted(archive.infolist(), key=lambda info: -info.file_size)
        if not info.is_dir() and not PurePosixPath(info.filename).name.startswith(".")
    ]
    named = [info for info in files if name in (info.filename, PurePosixPath(info.filename).name)]
    if not files:
        raise UserError("The archive holds no file.")
    if not named and len(files) > 1 and (name or files[0].file_size < DOMINANT * files[1].file_size):
        raise UserError(
            f"The archive holds {listing(info.filename for info in files)}. Pick one with `--sheet`."
        )
    info = (named or files)[0]
    if info.flag_bits & 1:
        raise UserError("The archive has a password. Unpack it first.")
    limits.check_bytes(info.file_size, limits.MOST_BYTES)
    stream = stack.enter_context(archive.open(info))
    member = info.filename if named or len(files) > 1 else None
    return Source(stream, lambda: max(stream.tell(), 1) / max(info.file_size, 1), True, member)


def text_blocks(source: Source) -> Iterator[str]:
    """The text in blocks of whole lines, with "\\n" line ends."""
    sample = _telling_words(source.start(BLOCK))
    encoding = chardet.detect(sample, include_encodings=UNICODE + CODE_PAGES)["encoding"]
    if encoding is None:
        raise UserError("This is not a table. Save it as CSV, Excel or Parquet.")
    size = 0
    with io.TextIOWrapper(source.stream, encoding, errors="replace") as stream:
        while block := stream.read(BLOCK):
            block += "".join(_line(stream) for _ in range(4))
            while (
                '"' in block
                and block.count('"') % 2
                and len(block) < 2 * BLOCK
                and (rest := _to_next_quote(stream))
            ):
                block += rest
            yield block if size else block.lstrip("\ufeff")
            size += len(block)
            limits.check_bytes(size / source.share_read(), limits.MOST_BYTES)


def _telling_words(head: bytes) -> bytes:
    """A table is mostly digits, which say nothing of its encoding and would drown the few words that do."""
    if b"\0" in head:  # wide characters cannot be cut at single bytes
        return head
    words = [] if head.isascii() else head.translate(WORD_ENDS).split()
    return b" ".join(dict.fromkeys(word for word in words if not word.isascii()))


def _line(stream: IO[str]) -> str:
    line = stream.readline(limits.MOST_LINE_CHARACTERS)
    if len(line) == limits.MOST_LINE_CHARACTERS:
        raise UserError(f"A line is longer than the limit of {len(line):,} characters. Is this a table?")
    return line


def _to_next_quote(stream: IO[str]) -> str:
    """The lines up to the end of a quoted cell that holds line breaks."""
    lines, size = [], 0
    while size < BLOCK and (line := _line(stream)):
        lines.append(line)
        size += len(line)
        if '"' in line:
            break
    return "".join(lines)


def split_at(blocks: Iterator[str], mark: re.Pattern[str], absent: str) -> tuple[str, str]:
    """The text up to the end of `mark`, and the rest of its block. `absent` is the error if there is none."""
    passed: list[str] = []
    for block in blocks:
        if found := mark.search(block):
            return "".join([*passed, block[: found.end()]]), block[found.end() :]
        passed.append(block)
        limits.check_bytes(len(passed) * BLOCK, limits.MOST_PACKED_BYTES)
    raise UserError(absent)


def whole_text(blocks: Iterator[str], share_read: Callable[[], float]) -> str:
    passed = []
    size = 0
    for block in blocks:
        passed.append(block)
        size += len(block)
        limits.check_bytes(size / share_read(), limits.MOST_PACKED_BYTES)
    return "".join(passed)


def read_text(path: str | os.PathLike[str]) -> str:
    """A text file of modest size, whatever its encoding and packing."""
    with open_source(path) as source:
        return whole_text(text_blocks(source), source.share_read)
