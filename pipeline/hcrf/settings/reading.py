"""The user's options for reading input."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields

from hcrf.errors import InputError


@dataclass(frozen=True)
class Reading:
    """How to read the data where the defaults do not fit.

    Columns are named by their header, in any case, or as "1", "2", ... where there is none.
    """

    id_column: str | None = None
    source_column: str | None = None
    text_column: str | None = None  # The column of raw strings, for a model that segments.
    exclude: Sequence[str] = ()  # The columns that are not fields, or the name of one.
    rename: Mapping[str, str] = field(default_factory=dict)  # Maps a header to a label.
    header: bool | None = None  # With None, the first rows decide.
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None  # A workbook's sheet, or the number of a web page's table.
    records: str | None = None  # The path of the records inside a JSON or XML file.

    def __post_init__(self) -> None:
        """Refuse a value of the wrong type, which would otherwise be misread without an error."""
        for option in fields(self):
            value = getattr(self, option.name)
            if option.type == Sequence[str]:
                value = _as_sequence(value)
                object.__setattr__(self, option.name, value)
            if expected := _expected_instead(value, option.type):
                raise InputError(f"The option {option.name} must be {expected}, not {value!r}.")

    @property
    def not_fields(self) -> list[str]:
        """The columns that an option takes out of the fields."""
        roles = (self.id_column, self.source_column, self.text_column)
        return [*dict.fromkeys([*filter(None, roles), *self.exclude])]

    @property
    def columns(self) -> list[str]:
        """The columns that any option names."""
        return [*self.not_fields, *self.rename]


def _as_sequence(names: object) -> object:
    if isinstance(names, str):
        return (names,)
    if isinstance(names, list) or not isinstance(names, Iterable):
        return names
    return tuple(names)


def _expected_instead(value: object, kind: object) -> str | None:
    """Describe the values of the type `kind`, unless `value` is one of them."""
    if kind == str | None and not isinstance(value, str | None):
        return "a string"
    if kind == bool | None and not isinstance(value, bool | None):
        return "True or False"
    if kind == Sequence[str] and not (isinstance(value, Sequence) and _all_strings(value)):
        return "a string or a list of strings"
    if kind == Mapping[str, str] and not (
        isinstance(value, Mapping) and _all_strings([*value, *value.values()])
    ):
        return "a dict of strings"
    return None


def _all_strings(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) for value in values)
