"""What the user is told about one change in a source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Alarm:
    source: str | None
    place: str | None  # This is "column temp", "position 3", "label Sky", or None for the source.
    kinds: list[str]  # Each is one of empty, label, format, order, range, shrunk, vanished, pin.
    change: str
    before: list[str]  # These are example values.
    after: list[str]
