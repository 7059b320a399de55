"""Satpal's feature selection (section 6) as he ran it, without the guards of `--adapt-to`."""

from dataclasses import replace

from benchmarks.corpora import Row
from benchmarks.methods.hooks import fitter_for, shift
from hcrf_core.model import CoreModel


def select(
    model: CoreModel, rows: list[Row], target: list[Row], rule: str, threshold: float
) -> CoreModel:
    """Drop the features that the rule names, and learn the rest again."""
    factors = shift(model, rows, target).penalty_factors(rule, threshold)
    with fitter_for(model, rows) as fitter:
        penalty = fitter.penalty(model.layout)
        penalty = replace(penalty, strengths=penalty.strengths * factors)
        fit = fitter.fit(model.layout, model.weights, penalty)
    return replace(model, weights=fit.model.weights)
