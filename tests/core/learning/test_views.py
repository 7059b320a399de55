"""The split of templates into the views of an opinion pool."""

from hcrf_core.features.templates import FeatureSet
from hcrf_core.learning.views import LETTERS, NEIGHBOURS, SHAPE_AND_PLACE, template_views


def test_a_view_depends_on_what_the_terms_read_and_not_on_their_spelling():
    expected = {
        "flower": SHAPE_AND_PLACE,
        "first & context": SHAPE_AND_PLACE,
        "shape[0]": SHAPE_AND_PLACE,
        "flower & lower": LETTERS,
        "word.suffix2": LETTERS,
        "first & value.text": LETTERS,
        "flower[+1]": NEIGHBOURS,
        "form & lower[-1]": NEIGHBOURS,
    }
    features = FeatureSet(list(expected), {"flower": ["rose"]}, {"context": "a+"})
    assert dict(zip(expected, template_views(features), strict=True)) == expected
