"""The user's options for labelling."""

from dataclasses import dataclass

from hcrf.errors import InputError
from hcrf.storage import Location


@dataclass(frozen=True)
class LabelOptions:
    """How to label, and what to do with the output folder. `hcrf.label` describes each option."""

    independent: bool = False
    min_confidence: float | None = None
    top_k: int = 1
    wide: bool = False
    baseline: Location | None = None
    max_rejects: float = 0.01
    overwrite: bool = False
    keep_missing: bool = False
    accept_pins: bool = False
    log_examples: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.max_rejects <= 1:
            raise InputError(
                f"--max-rejects is a share from 0 to 1, such as 0.05, not {self.max_rejects}."
            )


# These options decide the output's content, so a folder never mixes rows made with different ones.
DECISIVE = ("independent", "min_confidence", "wide", "top_k")
