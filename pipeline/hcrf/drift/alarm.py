"""What the user is told about one change in a source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Alarm:
    source: str | None
    place: str | None  # This is "position 3" or "label Humidity", or None for the whole source.
    kinds: list[str]  # Each is one of empty, label, format, confidence, shrunk and vanished.
    change: str
    before: list[str]  # These are example values.
    after: list[str]
