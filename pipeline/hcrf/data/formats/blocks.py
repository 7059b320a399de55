"""Text files in blocks of whole rows."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import pyarrow as pa

from hcrf.data import limits
from hcrf.data.files import File
from hcrf.data.rows import BATCH_BYTES, RawBatch, Reject
from hcrf.errors import InputError

HEAD_BYTES = 1 << 16
SMALL_BLOCK = 1 << 18
MAX_BUFFER = 1 << 28
COMPRESSION_RATIO = 5  # A guess, for sizing the job.


class Syntax(Protocol):
    def cut(self, buffer: bytes) -> tuple[int, int]:
        """The number of bytes, and of rows, up to the end of the last row known to be whole."""

    def parse(self, block: bytes, first: int) -> Iterator[RawBatch]:
        """Read whole rows of UTF-8, the first of which has the number `first`."""


@dataclass(frozen=True)
class Text:
    file: File
    encoding: str

    @property
    def wide(self) -> bool:
        """Whether line ends and quotes can be found only after decoding."""
        return not '\n",'.encode(self.encoding).endswith(b'\n",') or "2022" in self.encoding

    def blocks(
        self, cut: Callable[[bytes], tuple[int, int]], size: int
    ) -> Iterator[tuple[bytes, int]]:
        """Blocks of about `size` bytes, and the rows in each; in the last they are not counted."""
        with self.file.open() as stream:
            if self.wide:
                stream = pa.transcoding_input_stream(pa.input_stream(stream), self.encoding, "utf8")
            buffer = stream.read(size)
            while more := stream.read(max(size, len(buffer) - size)):
                end, count = cut(buffer)
                if end:
                    yield buffer[:end], count
                elif len(buffer) > MAX_BUFFER:
                    raise InputError(f"{self.file.location}: {too_long()} Is a quote left open?")
                buffer = buffer[end:] + more
            yield buffer, 0

    def utf8(self, block: bytes, first: int) -> bytes:
        """Bytes that do not decode stay invalid, so that their rows alone are rejected."""
        if not self.wide and not self.encoding.startswith("utf-8"):
            block = block.decode(self.encoding, "surrogateescape").encode("utf-8", "surrogatepass")
        return block.removeprefix(codecs.BOM_UTF8) if first == 1 else block

    def spans(self, syntax: Syntax, unit_bytes: int) -> list["Span"]:
        """Cut the file into pieces. This reads a large file once, to number its rows."""
        if self.file.compression or self.wide or self.file.size <= unit_bytes:
            size = self.file.size * (COMPRESSION_RATIO if self.file.compression else 1)
            return [Span(self, syntax, None, size, 1)]
        spans, offset, first = [], 0, 1
        for block, count in self.blocks(syntax.cut, unit_bytes):
            spans.append(Span(self, syntax, offset, len(block), first))
            offset, first = offset + len(block), first + count
        return spans


@dataclass(frozen=True)
class Span:
    text: Text
    syntax: Syntax
    offset: int | None  # None: the whole file.
    size: int
    first: int  # The number of its first row.

    def blocks(self) -> Iterator[tuple[bytes, int]]:
        """Blocks of UTF-8, each with the number of its first row."""
        first = self.first
        if self.offset is None:
            for block, count in self.text.blocks(self.syntax.cut, BATCH_BYTES):
                yield self.text.utf8(block, first), first
                first += count
        else:
            with self.text.file.open(self.offset) as stream:
                yield self.text.utf8(stream.read(self.size), first), first

    def batches(self) -> Iterator[RawBatch]:
        for block, first in self.blocks():
            yield from self.syntax.parse(block, first)


def halves(syntax: Syntax, block: bytes, first: int) -> Iterator[RawBatch] | None:
    """Parse a large block in two, so that a bad row sends only its neighbours through Python."""
    if len(block) < SMALL_BLOCK:
        return None
    end, count = syntax.cut(block[: len(block) // 2])
    if end < len(block) // 8:
        return None
    return chain(syntax.parse(block[:end], first), syntax.parse(block[end:], first + count))


def too_long() -> str:
    return f"a row is longer than the limit of {limits.MAX_LINE_BYTES:,} bytes."


def reject(file: str, number: int, reason: str, line: bytes) -> Reject:
    return Reject(file, number, reason, line[:4000].decode("utf-8", "backslashreplace").rstrip())
