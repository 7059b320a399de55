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
    wide_only: bool = False
    baseline: Location | None = None
    max_rejects: float = 0.01
    max_failures: float = 0.05
    overwrite: bool = False
    keep_missing: bool = False
    accept_pins: bool = False
    log_examples: bool = False

    def __post_init__(self) -> None:
        for option, share in [("rejects", self.max_rejects), ("failures", self.max_failures)]:
            if not 0 <= share <= 1:
                raise InputError(
                    f"--max-{option} is a share from 0 to 1, such as 0.05, not {share}."
                )
        if self.wide_only and self.top_k > 1:
            raise InputError("--top-k has no effect with --wide-only, which writes no labellings.")
        object.__setattr__(self, "wide", self.wide or self.wide_only)
        if not self.wide and self.max_failures != LabelOptions.max_failures:
            raise InputError("--max-failures has no effect without --wide.")


# These options decide the output's content, so a folder never mixes rows made with different ones.
DECISIVE = ("independent", "min_confidence", "wide", "wide_only", "top_k")
