"""One model for each training source (Satpal, 5.2 and figure 2)."""

from dataclasses import replace

import numpy as np

from benchmarks.corpora import Row
from benchmarks.methods.hooks import shift
from hcrf.training.fitting import carry_over
from hcrf_core.model import CoreModel

Domain = tuple[CoreModel, list[Row]]  # A source's own model, and the rows that it learnt from.


def nearest(domains: list[Domain], target: list[Row]) -> CoreModel:
    """The model that the domain check of `--adapt-to` finds closest to the target."""
    return min(domains, key=lambda domain: shift(*domain, target).distance())[0]


def joint(whole: CoreModel, domains: list[Domain]) -> CoreModel:
    """All the models decoded together, in the layout of a model of the `whole` data.

    This is a cheaper relative of the factorial CRF: the links between its chains are hard, so the
    chains have one labelling and their scores add up. A model scores a label that it lacks as 0.
    """
    weights = [carry_over(model.weights, model.layout, whole.layout) for model, _ in domains]
    return replace(whole, weights=np.mean(weights, axis=0))
