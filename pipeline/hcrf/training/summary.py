"""What the shards found in the training data when they loaded it."""

import logging
from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa

from hcrf.data.sampling import sample_labelled
from hcrf_core.crf.states import LabelCounts
from hcrf_core.sources.description import VALUES

log = logging.getLogger("hcrf")

SAMPLE_ROWS, SAMPLE_SOURCES = 1000, 32
_SOURCES_A_LABEL = 100  # The column model sees each label in at most this many sources.
ROWS_NAMED = 5  # A warning names at most this many rows.


def sample_training(tables: list[pa.Table]) -> list[pa.Table]:
    return sample_labelled(tables, SAMPLE_ROWS, SAMPLE_SOURCES, VALUES, _SOURCES_A_LABEL)


@dataclass
class DataSummary:
    """Counts and a sample of the rows that have a label. Only `rows_read` includes the others."""

    rows_read: int = 0
    sources: Counter[str | None] = field(default_factory=Counter)
    labels: LabelCounts = field(default_factory=LabelCounts)
    lost_spans: int = 0  # The number of fields with a span in which no token starts.
    lost_span_rows: list[str] = field(default_factory=list)
    sample: list[pa.Table] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return self.sources.total()

    def has_the_kinds_of(self, other: "DataSummary") -> bool:
        """Whether every source and label of `other` is here too."""
        return (
            other.sources.keys() <= self.sources.keys()
            and other.labels.fields.keys() <= self.labels.fields.keys()
            and other.labels.pairs.keys() <= self.labels.pairs.keys()
        )

    def add(self, other: "DataSummary") -> None:
        self.rows_read += other.rows_read
        self.sources.update(other.sources)
        self.labels.update(other.labels)
        self.lost_spans += other.lost_spans
        self.lost_span_rows = (self.lost_span_rows + other.lost_span_rows)[:ROWS_NAMED]
        self.sample = sample_training(self.sample + other.sample)

    def warn_of_lost_spans(self) -> None:
        if self.lost_spans:
            log.warning(
                "%d fields have a span that lies inside a token, so it labels nothing: %s.",
                self.lost_spans,
                "; ".join(self.lost_span_rows),
            )
