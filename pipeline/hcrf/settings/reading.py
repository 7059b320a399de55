"""The user's options for reading input."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reading:
    """How to read the data where the defaults do not fit.

    Columns are named by their header, in any case, or as "1", "2", ... where there is none.
    """

    id_column: str | None = None
    source_column: str | None = None
    text_column: str | None = None  # The raw string of a model that segments.
    exclude: tuple[str, ...] = ()  # Columns that are not fields.
    rename: Mapping[str, str] = field(default_factory=dict)  # Header -> label.
    header: bool | None = None  # None: decide from the first rows.
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @property
    def columns(self) -> list[str]:
        """Every column that an option names."""
        roles = (self.id_column, self.source_column, self.text_column)
        return [*filter(None, roles), *self.exclude, *self.rename]
