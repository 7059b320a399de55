"""Counting the values that could not be read, and saying why."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from hcrf.values.reader import Problem

EXAMPLES = 3
RIVAL = "rival"  # The cause for a field that lost its cell to another with the same label.

_UNDER = 'under [sources."{source}"].'
_FORMAT = 'Set formats = {{ "{column}" = "%s" }} ' + _UNDER
_CAUSES = {
    Problem.UNREADABLE.name: "They state no {type}.",
    Problem.SEVERAL.name: "They state a range or several values. The label's `parts` can pick one.",
    Problem.INCOMPLETE.name: 'They state only part of a {type}. For years, use type = "integer".',
    Problem.CONTRARY.name: "They do not fit the format of their column.",
    Problem.ORDER.name: "The column does not show whether day or month is first. "
    + _FORMAT % "%d/%m/%Y",
    Problem.CENTURY.name: "The years have two digits. For 1969 to 2068: " + _FORMAT % "%d/%m/%y",
    Problem.LANGUAGE.name: "The month's name has several meanings. " + _FORMAT % "pl_PL",
    Problem.DECIMAL.name: "The column does not show its decimal mark. " + _FORMAT % "1,234.5",
    Problem.UNIT.name: 'They show no unit. Set units = {{ "{column}" = "..." }} ' + _UNDER,
    RIVAL: "Their row has another {column}, so they are `unlabelled`. Set many = true for a list.",
}


@dataclass(frozen=True)
class ValueCounts:
    """How one source's values fared in one column of the wide table."""

    source: str  # "" for the rows that have none.
    column: str
    type: str
    format: str
    values: int  # Placeholders such as `N/A` are null, and are not counted.
    causes: dict[str, int] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)  # These are texts that failed.

    @property
    def failed(self) -> int:
        return sum(self.causes.values())

    def over(self, budget: float) -> bool:
        return self.failed - self.causes.get(RIVAL, 0) > budget * self.values

    @property
    def advice(self) -> str:
        """Explain the commonest cause, with the schema's key that would mend it."""
        cause = max(self.causes, key=self.causes.__getitem__, default=None)
        names = {"source": self.source or "*", "column": self.column, "type": self.type}
        return _CAUSES[cause].format(**names) if cause else ""


def add_up(counts: Iterable[ValueCounts]) -> list[ValueCounts]:
    """Return one total for each source and column."""
    totals: dict[tuple[str, str], ValueCounts] = {}
    for new in counts:
        old = totals.get((new.source, new.column), replace(new, values=0, causes={}))
        totals[new.source, new.column] = replace(
            new,
            format=new.format or old.format,
            values=old.values + new.values,
            causes=dict(Counter(old.causes) + Counter(new.causes)),
            examples=[*dict.fromkeys(old.examples + new.examples)][:EXAMPLES],
        )
    return list(totals.values())
