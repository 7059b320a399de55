"""Label the fields of crawled rows, and the tokens inside them.

    import hcrf

    model = hcrf.train("labelled/", out="weather.hcrf").model
    model.label([["90292", "76°F", "5mph"]])

Each command of `hcrf` is a function of the same name here. A name is imported when it is first
used, so that `import hcrf` is quick and labelling never loads Ray or MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hcrf.errors import HcrfError, InputError
from hcrf.reading import Reading
from hcrf.settings import Settings

if TYPE_CHECKING:
    from hcrf.crossvalidation import CrossValidation, crossval
    from hcrf.evaluation import evaluate
    from hcrf.inspection import Inspection, inspect
    from hcrf.model import Model, load
    from hcrf.promotion import Promotion, promote
    from hcrf.scores import Evaluation, Scores
    from hcrf.submission import Submission, submit
    from hcrf.tracking import ui
    from hcrf.training.job import Training, train

_HOMES = {
    "crossvalidation": ["CrossValidation", "crossval"],
    "evaluation": ["evaluate"],
    "inspection": ["Inspection", "inspect"],
    "model": ["Model", "load"],
    "promotion": ["Promotion", "promote"],
    "scores": ["Evaluation", "Scores"],
    "submission": ["Submission", "submit"],
    "tracking": ["ui"],
    "training.job": ["Training", "train"],
}

__all__ = [
    "CrossValidation",
    "Evaluation",
    "HcrfError",
    "InputError",
    "Inspection",
    "Model",
    "Promotion",
    "Reading",
    "Scores",
    "Settings",
    "Submission",
    "Training",
    "crossval",
    "evaluate",
    "inspect",
    "load",
    "promote",
    "submit",
    "train",
    "ui",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"hcrf.{module}"), name)
    raise AttributeError(f"module 'hcrf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
