"""The result of `label`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from hcrf.drift.alarm import Alarm
from hcrf.labelling.summary import ColumnGuess
from hcrf.wide.failures import ValueCounts


@dataclass(frozen=True)
class Labelling:
    """The counts are those of the whole output, which may include the work of earlier runs."""

    out: str | None
    baseline: str | None  # The sources were compared with this earlier output.
    model: str | None  # This is a path, or an MLflow URI with any alias resolved to a version.
    model_digest: str
    rows_labelled: int
    rows_rejected: int
    rows_reused: int  # An earlier run had already labelled this many of the rows.
    skipped: dict[str, int]  # This counts the lines that hold no row, such as headers, by reason.
    over_budget: bool  # Too many rows were rejected.
    unreadable: dict[str, str]  # This gives the reason for each file that could not be read.
    damaged: dict[str, str]  # And this for each file of which only the first rows could be.
    columns: list[ColumnGuess]  # These summarise the columns of flat tables.
    values: list[ValueCounts]  # These say how each source fared in each typed column.
    failing: list[ValueCounts]  # Too many of this run's values in these could not be read.
    alarms: list[Alarm]  # These say how sources differ from the baseline or from their pins.
    unmatched: list[str]  # These name the schema's source tables and pins that matched nothing.
    seconds: float
    _table: Callable[[], pa.Table] = field(repr=False, compare=False)
    _rejects: Callable[[], pa.Table] = field(repr=False, compare=False)
    run_id: str | None = None

    @property
    def rows_read(self) -> int:
        return self.rows_labelled + self.rows_rejected

    @property
    def rows_skipped(self) -> int:
        return sum(self.skipped.values())

    @property
    def needs_attention(self) -> bool:
        return bool(
            self.unreadable or self.damaged or self.over_budget or self.failing or self.alarms
        )

    @cached_property
    def table(self) -> pa.Table:
        """The labelled rows, in input order. Those in a folder are read when first asked for."""
        return self._table()

    @cached_property
    def rejects(self) -> pa.Table:
        """The rejected rows: file, row, reason and content."""
        return self._rejects()

    def to_dict(self) -> dict[str, Any]:
        names = ["out", "baseline", "model", "model_digest", "seconds", "run_id"]
        names += ["rows_read", "rows_labelled", "rows_rejected", "rows_reused", "rows_skipped"]
        names += ["needs_attention", "over_budget", "unreadable", "damaged", "unmatched", "skipped"]
        return {name: getattr(self, name) for name in names} | {
            "columns": [asdict(guess) for guess in self.columns],
            "values": [asdict(v) | {"failed": v.failed, "advice": v.advice} for v in self.values],
            "failing": [[v.source, v.column] for v in self.failing],
            "alarms": [asdict(alarm) for alarm in self.alarms],
        }
