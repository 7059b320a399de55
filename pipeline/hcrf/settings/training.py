"""The settings of training. Each is an option of `hcrf train` and a keyword of `hcrf.train`."""

from dataclasses import Field, asdict, dataclass, field, fields
from math import inf, isfinite
from numbers import Integral, Real
from os import PathLike
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from hcrf.errors import InputError

_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str | PathLike, "a path"),
}


def _option(default: Any, group: str, help: str, least: float = -inf, most: float = inf) -> Any:
    return field(default=default, metadata={"group": group, "help": help, "range": (least, most)})


def _checked(setting: Field[Any], value: Any) -> Any:
    """Validate a setting's value. A NumPy number becomes a Python one, which JSON can store."""
    option = "--" + setting.name.replace("_", "-")
    kinds = get_args(setting.type) or (setting.type,)
    if get_origin(setting.type) is Literal:
        if value not in kinds:
            raise InputError(f"{option} must be one of {', '.join(kinds)}, not {value!r}.")
        return value
    if value is None and NoneType in kinds:
        return None
    accepted, name = _KINDS[kinds[0]]
    if not isinstance(value, accepted):
        raise InputError(f"{option} must be {name}, not {value!r}.")
    if not isinstance(value, Real):
        return value
    if not isfinite(value):
        raise InputError(f"{option} must be a finite number, not {value}.")
    least, most = setting.metadata["range"]
    if value < least:
        raise InputError(f"{option} must be at least {least}, not {value}.")
    if value > most:
        raise InputError(f"{option} must be at most {most}, not {value}.")
    return kinds[0](value)


@dataclass(frozen=True)
class Settings:
    """How to train. `hcrf train --help` explains each setting."""

    segment: bool = _option(False, "Model", "Learn to cut raw strings into fields.")
    structure: Literal["fields", "tokens", "chain"] = _option(
        "chain", "Model", "Label fields only, tokens too, or tokens linked to their neighbours."
    )
    link: bool = _option(True, "Model", "Link neighbouring fields, to learn their order.")
    full_product: bool = _option(
        False, "Model", "Allow every token label in every field, not only the pairs seen."
    )
    exact_lengths: int = _option(
        1, "Model", "With --segment, score each length of field up to this many tokens.", 1, 15
    )
    features: Literal["default", "paper"] = _option(
        "default", "Features", "Our feature set, or exactly the paper's."
    )
    feature_file: str | None = _option(
        None, "Features", "A TOML file of your own gazetteers, patterns and conjunctions."
    )
    vectors: str = _option(
        "default",
        "Features",
        "The encoder to make word vectors from: a model on Hugging Face, a folder, or `none`.",
    )
    min_count: int = _option(1, "Features", "Leave out features seen less often than this.", 1)
    max_features: int = _option(200_000, "Features", "Keep at most this many, the commonest.", 1)
    min_weight: float = _option(
        0.0, "Features", "Prune weights smaller than this, then train the rest again.", 0
    )
    prior: Literal["gaussian", "exponential", "hyperbolic"] = _option(
        "gaussian", "Optimiser", "The prior on each weight."
    )
    penalty: float | None = _option(
        None, "Optimiser", "The prior's strength, which is 1 by default.", 1e-9
    )
    count_power: float | None = _option(
        None,
        "Optimiser",
        "Give each feature a variance in proportion to its count to this power: 0 by default, or "
        "-0.25 with --segment.",
    )
    max_iterations: int = _option(300, "Optimiser", "Stop after this many iterations.", 0)
    tolerance: float = _option(
        2e-3, "Optimiser", "Stop when five iterations lower the loss by less than this share.", 0
    )
    calibrate: bool = _option(
        True, "New sources", "Fit confidences to sources that the model has not seen."
    )
    pool: bool = _option(
        False, "New sources", "Average models of a token's letters, its shape and its neighbours."
    )
    adapt_rule: Literal["auto", "soft", "entropy", "expected", "difference", "weighted"] = _option(
        "auto",
        "New sources",
        "How adaptation treats features that differ on the target. `auto` adapts to raw strings "
        "only: by a stronger prior or, on a far domain, `soft`, and then by the surest labels.",
    )
    adapt_threshold: float = _option(
        0.9, "New sources", "Where the rules `difference` and `weighted` drop a feature.", 0
    )
    relearn: bool = _option(
        True, "New sources", "Train again after adapting; otherwise only scale the weights."
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))
        if self.adapt_rule == "entropy" and not self.relearn:
            raise InputError("--adapt-rule entropy cannot work with --no-relearn.")

    def require_effect(self, adapting: bool) -> None:
        """Refuse a setting that would be ignored."""
        drops = self.adapt_rule in ("difference", "weighted")
        needs = dict.fromkeys(("adapt_rule", "relearn"), (adapting, "adapting")) | {
            "adapt_threshold": (drops, "--adapt-rule difference or weighted"),
            "exact_lengths": (self.segment, "--segment"),
        }
        for name, (met, need) in needs.items():
            if not met and getattr(self, name) != getattr(Settings, name):
                raise InputError(f"--{name.replace('_', '-')} has no effect without {need}.")

    @property
    def strength(self) -> float:
        return self.penalty or 1.0

    @property
    def power(self) -> float:
        return (-0.25 if self.segment else 0.0) if self.count_power is None else self.count_power

    def resolved(self) -> dict[str, Any]:
        """Return the settings by name, filling in the defaults that depend on other settings."""
        return asdict(self) | {"penalty": self.strength, "count_power": self.power}
