"""What the readers of all the types have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hcrf.values.shapes import Shapes
from hcrf_core.base.arrays import Ints

Evidence = Counter[str]  # This counts the values of a column that gave each clue.
Format = dict[str, str]  # This answers each question that a column's values raise.
UNSETTLED = "unsettled"

# A format is settled if at most this share of the values that bear on it contradict it.
STRAYS = 0.01
MAX_LENGTH = 500  # A longer text is prose, not a value.

# The text of a part is given between these marks, with its field's text around it.
PART_START, PART_END = "\x02", "\x03"
_PLACEHOLDERS = ("", "na", "nd", "nan", "nil", "none", "null", "tba", "tbd", "unknown")


class Problem(IntEnum):
    """Why a value is null."""

    NONE = 0
    PLACEHOLDER = 1  # The text says that there is no value, as "N/A" does.
    UNREADABLE = 2
    SEVERAL = 3
    INCOMPLETE = 4
    CONTRARY = 5  # It does not fit the format of its column.
    ORDER = 6
    CENTURY = 7
    LANGUAGE = 8
    DECIMAL = 9
    UNIT = 10


class Unreadable(Exception):
    """Raised for a shape that states no value."""

    def __init__(self, problem: Problem = Problem.UNREADABLE) -> None:
        self.problem = problem


@dataclass(frozen=True)
class Wanted:
    """What the schema says about a column, and what its header adds."""

    type: str
    unit: str | None = None  # A quantity is converted to it.
    format: str | None = None
    default_unit: str | None = None  # The unit or currency of values that show none.


class Clues(NamedTuple):
    """Value `rows[i]` gave the clue `names[codes[i]]`."""

    names: Sequence[str]
    codes: Ints
    rows: Ints


class Parsed(NamedTuple):
    """Some texts, read in every way.

    `resolve(formats, columns)` takes some columns' formats and each text's column among them. It
    returns the values and each one's `Problem`.
    """

    clues: list[Clues]
    resolve: Callable[[Sequence[Format], Ints], tuple[pa.Array, Ints]]


class Reader(ABC):
    arrow_type: pa.DataType

    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self._cached_plan = lru_cache(1 << 16)(self._plan_or_problem)

    @abstractmethod
    def parse(self, texts: pa.StringArray) -> Parsed:
        """Read texts, none of which is null."""

    @abstractmethod
    def plan(self, shape: str) -> Any:
        """Say where the texts of this shape keep their value, or raise `Unreadable`."""

    def decide(self, evidence: Evidence) -> Format:
        """Answer the questions that the evidence raises, and no others."""
        return {}

    def from_header(self, header: str) -> Wanted:
        """Add what a column's header says, where the schema is silent."""
        return self.wanted

    def plans(self, shapes: Shapes, nothing: Any) -> tuple[list[Any], Ints]:
        """Each shape's plan, which is `nothing` if it is unreadable, and each text's problem."""
        found = list(map(self._cached_plan, shapes.distinct))
        problems = np.array([f if isinstance(f, Problem) else 0 for f in found], np.int64)
        return [nothing if isinstance(f, Problem) else f for f in found], problems[shapes.index]

    def _plan_or_problem(self, shape: str) -> Any:
        if len(shape) > MAX_LENGTH:
            return Problem.UNREADABLE
        try:
            return self.plan(shape)
        except Unreadable as error:
            return Problem.PLACEHOLDER if _is_placeholder(split_part(shape)[1]) else error.problem


def split_part(shape: str) -> tuple[str, str, str]:
    """The text before a part, the part, and the text after it. A whole field has none around it."""
    before, marked, rest = shape.partition(PART_START)
    part, _, after = rest.partition(PART_END)
    return (before, part, after) if marked else ("", shape, "")


def _is_placeholder(shape: str) -> bool:
    letters = "".join(filter(str.isalnum, shape)).casefold()
    return shape.casefold().startswith("n/a") or letters in _PLACEHOLDERS


def answers(formats: Sequence[Format], question: str, options: Sequence[str]) -> Ints:
    """Each format's answer as an index into the options, or -1."""
    numbers: dict[str | None, int] = {option: i for i, option in enumerate(options)}
    return np.array([numbers.get(format.get(question), -1) for format in formats], np.int64)


def flag(problems: Ints, where: np.ndarray, problem: Problem) -> Ints:
    """Give a problem to those of the chosen values that have none yet."""
    return np.where((problems == 0) & where, int(problem), problems)


def with_prefix(evidence: Evidence, prefix: str) -> Evidence:
    """The clues that start with a prefix, without it."""
    return Counter({k.removeprefix(prefix): n for k, n in evidence.items() if k.startswith(prefix)})
