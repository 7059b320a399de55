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
_WIDE_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


class Syntax(Protocol):
    def cut(self, buffer: bytes) -> tuple[int, int]:
        """The number of bytes, and of rows, up to the end of the last row known to be whole."""

    def parse(self, block: bytes, first: int) -> Iterator[RawBatch]:
        """Read whole rows of UTF-8, the first of which has the number `first`."""


@dataclass(frozen=True)
class Text:
    file: File
    given: str | None  # The user's --encoding.

    @property
    def encoding(self) -> str:
        return self.given or "utf-8"

    def not_text(self, line: int) -> InputError:
        return InputError(
            f"{self.file.location}: line {line} is not {self.encoding.upper()} text. Name its "
            "--encoding: usually cp1252 or utf-16 from Windows, or else latin-1, shift_jis or gbk. "
            "If only a few rows of a CSV file are damaged, --encoding utf-8 rejects just those."
        )

    def require_text(self, start: bytes) -> None:
        """Refuse the start of a file of UTF-16 or of binary data, which may be valid UTF-8."""
        if start.startswith(_WIDE_MARKS) or 4 * start.count(0) > len(start):
            raise self.not_text(1)

    def chunks(self) -> Iterator[str]:
        """The whole text, piece by piece."""
        decoder, line, size = codecs.getincrementaldecoder(self.encoding)(), 1, 0
        with self.file.open() as stream:
            while True:
                block = stream.read(SMALL_BLOCK)
                try:
                    text = decoder.decode(block, not block)
                except UnicodeError as error:
                    raise self.not_text(
                        line + block.count(b"\n", 0, getattr(error, "start", 0))
                    ) from None
                if not size:
                    self.require_text(text.encode())
                yield text if size else text.removeprefix("\ufeff")
                line, size = line + text.count("\n"), size + len(block)
                self.file.check_expansion(size)
                if not block:
                    return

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
            buffer, total = stream.read(size), 0
            while more := stream.read(max(size, len(buffer) - size)):
                self.file.check_expansion(total := total + len(more))
                end, count = cut(buffer)
                if end:
                    yield buffer[:end], count
                elif len(buffer) > MAX_BUFFER:
                    raise InputError(
                        f"{self.file.location}: {limits.TOO_LONG} Is a quote left open?"
                    )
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
            return [Span(self, syntax, None, unpacked_size(self.file), 1)]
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


def unpacked_size(file: File) -> int:
    return file.size * (COMPRESSION_RATIO if file.compression else 1)


def reject(file: str, number: int, reason: str, line: bytes) -> Reject:
    return Reject(file, number, reason, line[:4000].decode("utf-8", "backslashreplace").rstrip())
