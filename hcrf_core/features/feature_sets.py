"""The feature sets that come with hcrf, written in the language of `templates`."""

from hcrf_core.features import attributes
from hcrf_core.features.templates import FeatureSet
from hcrf_core.features.word_lists import GAZETTEERS

PAPER = FeatureSet(attributes.NAMES[: attributes.NAMES.index("magnitude")])


def _each(text: str) -> list[str]:
    return [template.strip() for template in text.split(",")]


_TOKEN = _each("""
    lower, shape, brief, prefix2, prefix3, suffix2, suffix3,
    magnitude, leading_digits, after_decimal, short_number,
    lower[-1], lower[+1], brief[-1], brief[+1], spacing & form, brief[-1] & brief, word.brief
""")

FIELDS = FeatureSet(
    _TOKEN
    + _each("""
        outline, length, lower[-1] & form, form & lower[+1],
        first & lower, first & shape, first & leading_digits, last & lower, last & shape,
        first & value.lower, first & value.brief, first & value.shape, first & tokens
    """)
)

SEGMENTS = FeatureSet(
    _TOKEN
    + _each("lower[-2], lower[+2], word.brief[-1], word.brief[+1], tenth, from_start, from_end")
    + list(GAZETTEERS),
    GAZETTEERS,
)
