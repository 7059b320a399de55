"""Fitting each variant's scores, and then its gate, to the trials."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import hcrf
from benchmarks.columns.episodes import Episode, fit_scores, observe_episode
from benchmarks.columns.trials import Trial, disturbed
from benchmarks.corpora import Row, sources_of
from hcrf.data import plan
from hcrf.data.tables import as_table, to_batch
from hcrf_core.base.arrays import Floats, renumbering, sigmoid
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.model import CoreModel
from hcrf_core.sources.coefficients import (
    FEATURES,
    GROUPS,
    REGIMES,
    SIGNS,
    Variant,
)
from hcrf_core.sources.evidence import find_columns_of, own_probabilities
from hcrf_core.sources.kinds import common_kinds
from hcrf_core.sources.layouts import NO_COLUMN, RowFields
from hcrf_core.text.batch import Batch

# Of the Gaussian prior, by regime. It was chosen by leaving out one corpus at a time.
_PRECISION = (1.0, 5.0, 3.0, 1.0)
_LOOSE, _FIXED = 0.01, 1e9
_ROUNDS = 25
_COLUMNS_A_TRIAL = 25.0  # Each trial counts as this many columns, however wide its sources are.
_OWN_TRUST = 0.9
# These signs can only count against a field's column, and the others only for it.
_AGAINST = (
    "constant",
    "few_short",
    "shuffled",
    "misplaced",
    "row_misplaced",
    "foreign",
    "foreign_sure",
)
_AS_THEY_ARE, _DISTURBED = 300.0, 60.0  # The weight of a source's fields, in all.


class Trained(NamedTuple):
    trial: Trial
    model: CoreModel


def train(trial: Trial) -> Trained:
    options = {"calibrate": False, "track": False, "workers": 1}
    model = hcrf.train(trial.training, schema=trial.schema, **options).model
    if trial.corrections:
        model = hcrf.train(trial.corrections, init=model, **options).model
    return Trained(trial, model.engine)


def batch_of(rows: list[Row]) -> Batch:
    (read,) = plan(rows, labelled=True).units[0].read()
    return to_batch(as_table(read), labelled=True)


def as_variant(model: CoreModel, variant: Variant) -> CoreModel:
    assert model.columns is not None
    if variant == "vectors":
        return model
    examples = model.columns.examples.without_words()
    if variant == "crf_only":  # Such a model knows no source by its name.
        examples = replace(examples, sources=0 * examples.sources)
    columns = replace(model.columns, vectors=None, kinds=common_kinds(None), examples=examples)
    return replace(model, vectors=None, columns=columns)


def episode_of(trained: Trained, variant: Variant) -> Episode:
    sources = ((rows[0]["source"], batch_of(rows)) for rows in trained.trial.sources)
    episode = observe_episode(as_variant(trained.model, variant), sources)
    scale = _COLUMNS_A_TRIAL / (episode.weights @ (episode.gold >= 0))
    episode = episode._replace(weights=episode.weights * scale)
    if variant != "crf_only":
        return episode
    # Such a model has no "none": a large constant rules it out, and its columns are not scored.
    features = episode.features * np.isin(FEATURES, [*GROUPS["CRF"], "constant"])
    return episode._replace(
        features=features,
        regimes=episode.regimes * (np.array(REGIMES) == "any"),
        gold=np.where(episode.gold == len(episode.regimes), -1, episode.gold),
    )


def fit_column_scores(unseen: list[Episode], corrected: list[Episode]) -> Floats:
    """Fit the weights of precedents last, so that they change nothing for unseen sources."""
    centre = np.zeros((len(FEATURES), len(REGIMES)))
    scores = fit_scores(unseen, centre, np.array(_PRECISION), _ROUNDS)
    free = np.outer(np.isin(FEATURES, GROUPS["precedent"]), np.array(REGIMES) == "any")
    return fit_scores(corrected, scores, np.where(free, _LOOSE, _FIXED), _ROUNDS)


def fit_gate(models: list[Trained]) -> Floats:
    """Find the gate under which the fields' gold labels are likeliest."""
    rng = random.Random(0)
    trials = Counter(trained.trial.corpus for trained in models)
    parts = [
        (*part, np.full(len(part[1]), weight / len(part[1]) / trials[trial.corpus] ** 0.5))
        for trial, model in models
        for source in [*trial.sources[:4], *sources_of(trial.training or [])[:1]]
        for rows, weight in [(source, _AS_THEY_ARE), (disturbed(source, rng), _DISTURBED)]
        for part in _outcomes(model, batch_of(rows), rows[0]["source"])
    ]
    signs, by_column, own, weights = (np.concatenate(part) for part in zip(*parts, strict=True))

    def cost(gate: Floats) -> tuple[float, Floats]:
        share = sigmoid(signs @ gate)
        mixed = share * by_column + (1 - share) * own + 1e-3
        slopes = weights * (own - by_column) * share * (1 - share) / mixed
        return gate @ gate / 2 - weights @ np.log(mixed), gate + slopes @ signs

    bounds = [(None, 0) if sign in _AGAINST else (0, None) for sign in SIGNS]
    # The likelihood hardly minds the flat probabilities of shuffled columns, but "none" would win.
    bounds[SIGNS.index("shuffled")] = (None, -5)
    return np.asarray(minimize(cost, np.zeros(len(SIGNS)), jac=True, bounds=bounds).x)


def _outcomes(
    model: CoreModel, batch: Batch, source: str
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Yield the fields' signs, and their gold labels' probabilities by column and by themselves."""
    assert batch.gold is not None
    if not (profile := model.profile(batch, None, source)):
        return
    split = SplitRows(model.potentials, batch)
    rows = RowFields.of(split)
    labels, column_signs, columns, signs = find_columns_of(profile, model.reference, split, rows)
    own = own_probabilities(model.potentials, profile, split, rows)
    own = np.pad(own * _OWN_TRUST, [(0, 0), (0, 1)], constant_values=(1 - _OWN_TRUST) / 2)
    given = batch.gold.field_labels[split.located.origin]
    gold = renumbering(batch.gold.field_names, model.states.field_labels)[given]
    at = np.flatnonzero((given >= 0) & (columns != NO_COLUMN))
    if len(at):
        inputs = np.hstack([column_signs[columns], signs.T])
        yield inputs[at], labels[columns[at], gold[at]], own[at, gold[at]]


def with_scores(trained: Trained, variant: Variant, scores: Floats) -> Trained:
    model = as_variant(trained.model, variant)
    assert model.columns is not None
    columns = replace(
        model.columns, coefficients=model.columns.coefficients._replace(scores=scores)
    )
    return trained._replace(model=replace(model, columns=columns))
