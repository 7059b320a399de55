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
    from hcrf.checking.job import Check, check
    from hcrf.crossvalidation import CrossValidation, crossval
    from hcrf.demonstration import Demo, demo
    from hcrf.evaluation import evaluate
    from hcrf.inspection import Inspection, inspect
    from hcrf.labelling.job import label
    from hcrf.labelling.result import Labelling
    from hcrf.model import Model, load
    from hcrf.promotion import Promotion, promote
    from hcrf.reviewing.job import Review, review
    from hcrf.scores import Evaluation, Scores
    from hcrf.submission import Submission, submit
    from hcrf.tracking import ui
    from hcrf.training.job import Training, train

_HOMES = {
    "crossvalidation": ["CrossValidation", "crossval"],
    "demonstration": ["Demo", "demo"],
    "evaluation": ["evaluate"],
    "inspection": ["Inspection", "inspect"],
    "checking.job": ["Check", "check"],
    "labelling.job": ["label"],
    "labelling.result": ["Labelling"],
    "reviewing.job": ["Review", "review"],
    "model": ["Model", "load"],
    "promotion": ["Promotion", "promote"],
    "scores": ["Evaluation", "Scores"],
    "submission": ["Submission", "submit"],
    "tracking": ["ui"],
    "training.job": ["Training", "train"],
}

__all__ = [
    "Check",
    "CrossValidation",
    "Demo",
    "Evaluation",
    "HcrfError",
    "InputError",
    "Inspection",
    "Labelling",
    "Model",
    "Promotion",
    "Reading",
    "Review",
    "Scores",
    "Settings",
    "Submission",
    "Training",
    "check",
    "crossval",
    "demo",
    "evaluate",
    "inspect",
    "label",
    "load",
    "promote",
    "review",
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
