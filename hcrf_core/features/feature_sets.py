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

_IN_FIELD = _each("""
    outline, length, lower[-1] & form, form & lower[+1],
    first & lower, first & shape, first & leading_digits, last & lower, last & shape,
    first & value.lower, first & value.brief, first & value.shape, first & tokens
""")
_IN_STRING = _each(
    "lower[-2], lower[+2], word.brief[-1], word.brief[+1], tenth, from_start, from_end"
)

# Those of release 0.1.0, whose checkpoints hold weights for them.
FIRST_FIELDS = FeatureSet(_TOKEN + _IN_FIELD)
FIRST_SEGMENTS = FeatureSet(_TOKEN + _IN_STRING + list(GAZETTEERS), GAZETTEERS)


def _current(first: FeatureSet, more: str) -> list[str]:
    return [t.replace("leading_digits", "first_digits") for t in first.templates] + _each(more)


# In a script without spaces each character is a token, so a pair of tokens stands for a word.
FIELDS = FeatureSet(_current(FIRST_FIELDS, "lower[-1] & lower"))
SEGMENTS = FeatureSet(
    _current(
        FIRST_SEGMENTS,
        "lower[-1] & lower, lower & lower[+1], word.lower, prefix1, prefix4, suffix1, suffix4",
    ),
    GAZETTEERS,
    vectors={"token": 128, "word": 64, "value": 32},
)
