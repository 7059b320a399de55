import pytest

from hcrf.data.arrays import strings
from hcrf.data.shapes import shapes

SHAPES = {"May 24, 2005": "Aa 9, 9", "7": "9", "": "", "76 °F": "9 ~A", "Zürich...": "A~a."}


@pytest.mark.parametrize("stop", range(6))
@pytest.mark.parametrize("start", range(4))
def test_the_shapes_of_any_slice(start, stop):
    texts = strings(list(SHAPES))[start:stop]
    assert shapes(texts).to_pylist() == list(SHAPES.values())[start:stop]
