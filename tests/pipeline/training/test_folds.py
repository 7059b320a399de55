import numpy as np

from hcrf.data.sampling import sample
from hcrf.schemas import Schema
from hcrf.settings.reading import Reading
from hcrf.settings.training import Settings
from hcrf.training.folds import make_folds, sample_sources
from hcrf.training.inputs import TrainingInputs
from hcrf_core.model import CoreModel
from tests.support.rows import SEEN, SITES


def sources_of(rows):
    inputs = TrainingInputs(Reading(), False, None, Schema())
    return sample_sources(sample(inputs.read_dev(rows, []), 1000))


def numbers(rows):
    return [number for table in rows.values() for number in table["row"].to_pylist()]


def test_each_source_is_unseen_once_and_no_row_is_both_learnt_and_held_out(model):
    sources = sources_of(SEEN)
    folds = make_folds(model.engine, sources, Settings(max_iterations=3))
    assert sorted(name for fold in folds for name in fold.unseen) == sorted(sources)
    for fold in folds:
        assert set(fold.familiar) == set(fold.training) == set(sources) - set(fold.unseen)
        parts = numbers(fold.training) + numbers(fold.unseen) + numbers(fold.familiar)
        assert sorted(parts) == sorted(numbers(sources))


def test_folds_of_one_source_hold_out_different_rows_and_ignore_the_full_weights(model):
    sources, settings = sources_of(SITES["alpha"]), Settings(max_iterations=3)
    folds = make_folds(model.engine, sources, settings)
    held_out = [number for fold in folds for number in numbers(fold.familiar)]
    assert len(held_out) == len(set(held_out)) > 0 and not any(fold.unseen for fold in folds)
    blank = CoreModel(model.engine.layout, np.zeros(model.engine.layout.size))
    for fold, other in zip(folds, make_folds(blank, sources, settings), strict=True):
        assert fold.model.to_bytes() == other.model.to_bytes()
