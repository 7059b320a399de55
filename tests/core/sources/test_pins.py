from dataclasses import replace

import numpy as np
import pytest

import hcrf
from hcrf_core.base.arrays import offsets_of
from hcrf_core.base.strings import Strings
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict
from hcrf_core.sources.pins import find_pins
from hcrf_core.text.batch import Batch, FieldNames
from tests.support.outputs import SITES, texts

ROWS = [texts(row) for row in SITES["alpha"] if len(row["fields"]) == 7][:6]


def tiny(**options):
    """These tests also run uncompiled, where the shared models would take minutes to train."""
    briefly = {"max_iterations": 2, "calibrate": False, "vectors": "none", "track": False}
    return hcrf.train(SITES["alpha"][:4], **briefly, **options).model


@pytest.fixture(scope="module")
def model():
    return tiny()


@pytest.fixture(scope="module")
def segmenter():
    return tiny(segment=True)


def batch_of(rows, names=None):
    offsets = offsets_of(np.array([len(row) for row in rows]))
    return Batch(offsets, Strings.of(text for row in rows for text in row), names=names)


def test_a_name_wins_over_a_position():
    names = FieldNames(["a", "1"], np.array([0, 1, -1, -1, -1, 0]))
    batch = batch_of([["x", "y"], ["", "y"], ["x"], [], ["x"]], names)
    assert find_pins(batch, ["1", "2"]).tolist() == [-1, 0, 0, 1, 0, 0]
    assert find_pins(batch, ["a", "1", "0", "9" * 30]).tolist() == [0, 1, 1, -1, 1, 0]


@pytest.mark.parametrize("kind", ["model", "segmenter"])
@pytest.mark.parametrize("profiled", [False, True])
def test_pins_hold_in_every_labelling(request, kind, profiled):
    pins, batch = {"1": "Code", "3": "Humidity", "4": ""}, batch_of(ROWS)
    engine = request.getfixturevalue(kind).engine.with_labels(pins.values())
    profile = engine.profile(batch, pins) if profiled else None
    found = predict(engine, batch, raw=False, profile=profile, pins=pins, k=2)
    assert set(found.origin % 7) == {0, 1, 2, 4, 5, 6}
    for fields in (found.fields, found.others[0][0]):
        labels = np.array(engine.states.field_labels)[fields.labels].reshape(-1, 6)
        assert (labels[:, [0, 2]] == ["Code", "Humidity"]).all()
        assert "Code" not in labels[:, 1:]
    np.testing.assert_allclose(found.fields.confidences.reshape(-1, 6)[:, [0, 2]], 1)
    assert np.isfinite(found.token_confidences).all() and np.isfinite(found.confidences).all()


@pytest.mark.parametrize("kind", ["model", "segmenter"])
def test_added_labels_change_no_prediction_and_are_stored(request, kind):
    engine, raw = request.getfixturevalue(kind).engine, kind == "segmenter"
    wider = engine.with_labels(["Zip", "", *"ABCDE"]).with_labels(["AA"])
    wider = CoreModel.from_bytes(wider.to_bytes())
    assert wider.states.field_labels == [*engine.states.field_labels, *"ABCDE", "AA"]
    before, after = (predict(each, batch_of(ROWS), raw=raw) for each in (engine, wider))
    assert (before.fields.labels == after.fields.labels).all()
    assert (before.token_labels == after.token_labels).all()
    np.testing.assert_allclose(before.confidences, after.confidences, rtol=1e-6)


def test_a_field_is_left_alone_if_it_is_likelier_unknown(model):
    found = predict(model.engine, batch_of([["a", "b", "c"]]), raw=False)
    fields = found.fields._replace(confidences=np.array([0.3, 0.3, 0.8]))
    found = replace(found, fields=fields, unknown=np.array([0.6, 0.1, 0.1]))
    assert found.left_alone(None).tolist() == [True, False, False]
    assert found.left_alone(0).tolist() == [False, False, False]
    assert found.left_alone(0.5).tolist() == [True, True, False]
