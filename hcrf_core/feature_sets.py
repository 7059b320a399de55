"""The feature sets that come with hcrf, written in the language of `templates`."""

from hcrf_core import attributes
from hcrf_core.templates import FeatureSet

PAPER = FeatureSet(attributes.NAMES[: attributes.NAMES.index("magnitude")])


def _each(text: str) -> list[str]:
    return [template.strip() for template in text.split(",")]


_TOKEN = _each("""
    lower, shape, brief, outline, length, prefix2, prefix3, suffix2, suffix3,
    magnitude, leading_digits, after_decimal, short_number,
    lower[-1], lower[+1], brief[-1], brief[+1], spacing & form
""")

FIELDS = FeatureSet(
    _TOKEN
    + _each("""
        brief[-1] & brief, lower[-1] & form, form & lower[+1], word.brief,
        first & lower, first & shape, first & leading_digits, last & lower, last & shape,
        first & value.lower, first & value.brief, first & value.shape, first & tokens
    """)
)

SEGMENTS = FeatureSet(
    _TOKEN
    + _each("""
        lower[-2], lower[+2], word.brief, word.brief[-1], word.brief[+1],
        tenth, from_start, from_end, bracketed, quoted
    """)
)
