"""What a schema holds, once it has been read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from hcrf.schemas.lines import Origin

TYPES = ("text", "integer", "number", "boolean", "date", "time", "datetime", "money", "quantity")


@dataclass(frozen=True)
class Label:
    """One `[labels.NAME]` table."""

    description: str = ""
    names: tuple[str, ...] = ()  # Headers that mean this label.
    examples: tuple[str, ...] = ()
    many: bool = False  # It may serve several columns of a row.
    type: str = "text"
    unit: str | None = None  # What a quantity is converted to.
    parts: tuple[str, ...] = ()  # Regular expressions whose named groups are token labels.

    @property
    def hints(self) -> tuple[tuple[str, ...], str, tuple[str, ...], bool]:
        """What it tells the column model: its names, description and examples, and `many`."""
        return self.names, self.description, self.examples, self.many

    def given(self) -> dict[str, Any]:
        """The keys that differ from their defaults, as JSON values."""
        values = {f.name: getattr(self, f.name) for f in fields(self)}
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in values.items()
            if value != getattr(Label, key)
        }


@dataclass(frozen=True)
class SourceSettings:
    """One `[sources.NAME]` table, or all those that match a source."""

    reading: Mapping[str, Any] = field(default_factory=dict)  # Keywords of `Reading`.
    # A column's name, or its position from 1 as text -> its label, or "" to leave it alone.
    pin: Mapping[str, str] = field(default_factory=dict)
    formats: Mapping[str, str] = field(default_factory=dict)  # By `Label` or `Label.Part`.
    units: Mapping[str, str] = field(default_factory=dict)  # For values that show none.


@dataclass(frozen=True)
class Schema:
    """A schema file's contents, in the file's order. `load_schema` makes one."""

    labels: Mapping[str, Label] = field(default_factory=dict)  # Field labels only.
    parts: Mapping[str, Label] = field(default_factory=dict)  # `Label.Part` -> type and unit.
    sources: Mapping[str, SourceSettings] = field(default_factory=dict)  # By name or glob.
    origin: Origin = field(default=Origin(), compare=False, repr=False)

    @cached_property
    def _globs(self) -> list[str]:
        return [name for name in self.sources if set(name) & set("*?[")]

    def tables_for(self, name: str | None) -> list[str]:
        """The headings of the tables that match a source, with the one that wins last.

        A later glob wins over an earlier one, and the exact name wins over every glob. Rows that
        have no source are matched by `*`.
        """
        globs = [glob for glob in self._globs if glob != name and fnmatchcase(name or "", glob)]
        return [*globs, name] if name and name in self.sources else globs

    def for_source(self, name: str | None) -> SourceSettings:
        """The tables that match a source, merged key by key."""
        tables = [self.sources[heading] for heading in self.tables_for(name)]
        return SourceSettings(
            *(
                {key: value for table in tables for key, value in getattr(table, f.name).items()}
                for f in fields(SourceSettings)
            )
        )

    @property
    def pinned_labels(self) -> list[str]:
        """The labels that any source's pins name, in sorted order."""
        return sorted({label for s in self.sources.values() for label in s.pin.values() if label})

    @property
    def has_types(self) -> bool:
        return any(label.type != "text" for label in {**self.labels, **self.parts}.values())

    def column(self, name: str) -> Label:
        """The table of `Label` or `Label.Part`. One that the schema lacks has the defaults."""
        return self.labels.get(name) or self.parts.get(name) or Label()

    def stored(self) -> dict[str, Any]:
        """The labels' part as JSON values, which a model keeps. `load_schema` reads it back."""
        tables = {**self.labels, **self.parts}
        return {"labels": {name: label.given() for name, label in tables.items()}}

    def over(self, base: "Schema") -> "Schema":
        """This schema, with the tables of `base` for the labels and parts that it does not name."""
        labels, parts = {**base.labels, **self.labels}, {**base.parts, **self.parts}
        return replace(self, labels=labels, parts=parts)
