"""Walks through JSON of any size. Python's parser reads each value that is asked for."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hcrf.data import limits
from hcrf.data.formats.items import Damage
from hcrf.data.formats.json_lines import LENIENT, NOT_STRICT, STRICT

_SPACE = re.compile(r"[\s\ufeff]*")


class JsonStream:
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks, self._text, self._at = chunks, "", 0
        self._lines = self._dropped = 0  # These count the text before `_text`.
        self._tried = 0  # Up to this position, items have been tried all at once.

    @property
    def position(self) -> int:
        return self._dropped + self._at

    def peek(self) -> str:
        """Return the next character that is not white space, or "" at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self, limit: int = limits.MAX_LINE_BYTES) -> Any:
        """Read the next value whole."""
        self.peek()
        while True:
            try:
                value, end = LENIENT.raw_decode(self._text, self._at)
                # A number near the end of the text so far may go on.
                if end + 2 < len(self._text) or not self._read_more():
                    self._at = end
                    return value
            except RecursionError:
                raise self._damage(limits.TOO_DEEP, self._at) from None
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos + 10 > len(self._text)
                if cut and len(self._text) - self._at > limit:
                    raise self._damage(
                        f"a value is longer than the limit of {limit:,} bytes.", self._at
                    ) from None
                if not (cut and self._read_more()):
                    cause = _CUT_SHORT if cut else f"the text is not JSON: {error.msg}."
                    raise self._damage(cause, error.pos) from None

    def items(self) -> list[Any]:
        """Read the next item of a list, and as many more as can be parsed in the same call.

        Items tend to start alike, so the run is cut before the last text that starts as it does.
        """
        if self.peek() == "{" and self.position >= self._tried:
            self._tried = self._dropped + len(self._text)
            start = self._text[self._at : self._at + 50].partition(":")[0]
            run = self._text[self._at : self._text.rfind(start)].rstrip().removesuffix(",")
            with suppress(*NOT_STRICT):
                if run:
                    found: list[Any] = STRICT.decode(f"[{run}]")
                    self._at += len(run)
                    return found
        return [self.value()]

    def entries(self) -> Iterator[str | None]:
        """Enter the next list or object, and yield before each of its values, which must be read.

        An object gives each value's key.
        """
        close = "]" if self.peek() == "[" else "}"
        self._at += 1
        while self.peek() != close:
            name = None
            if close == "}":
                name = str(self.value())
                self._skip(":")
            yield name
            if self.peek() != close:
                self._skip(",")
        self._at += 1

    def _skip(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            cause = f"the text is not JSON: expecting {mark!r}." if found else _CUT_SHORT
            raise self._damage(cause, self._at)
        self._at += 1

    def _read_more(self) -> bool:
        """Double the unread text, so that parsing a long value again and again stays linear."""
        more, size = [], 0
        while (
            size <= len(self._text) - self._at and (chunk := next(self._chunks, None)) is not None
        ):
            more.append(chunk)
            size += len(chunk)
        if size:
            self._lines += self._text.count("\n", 0, self._at)
            self._dropped += self._at
            self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return size > 0

    def _damage(self, cause: str, at: int) -> Damage:
        line = self._lines + self._text.count("\n", 0, at) + 1
        return Damage(f"at line {line}, {cause}", self._text[self._at : self._at + 1000])


_CUT_SHORT = "the file ends before its JSON does. Was the crawl cut short?"
