"""Reading booleans."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.values.languages import fold
from hcrf.values.reader import Parsed, Problem, Reader, Unreadable, Wanted, split_part

# Babel does not carry CLDR's words for yes and no.
_TRUE = (
    "true t yes y 1 on ✓ ✔ ✅ ☑ ja oui sí si "
    "sì sim tak ano igen evet kyllä da да так ναι 是 はい 예"
)
_FALSE = (
    "false f no n 0 off ✗ ✘ ❌ ☐ nein nee nej "
    "nei non não nie ne nem hayır ei nu нет ні όχι 否 いいえ"
)


class BooleanReader(Reader):
    arrow_type = pa.bool_()

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self._words = {fold(w): words is _TRUE for words in (_TRUE, _FALSE) for w in words.split()}
        if wanted.format is not None:
            sides = wanted.format.split("/")
            if len(sides) != 2:
                raise ValueError(
                    f"{wanted.format!r} is not a format of booleans. Give the words for true and "
                    'for false, as in "In stock|Ships today/Sold out".'
                )
            self._words |= {fold(w): not i for i, s in enumerate(sides) for w in s.split("|")}

    def plan(self, shape: str) -> bool:
        """Try the text, and then what follows its caption. A remark in brackets is passed over."""
        text = split_part(shape)[1].replace("\ufe0f", "")
        for candidate in (text, re.sub(r"^.*:|\(.*\)\s*$|!|(?<=^[01])\.0+$", "", text)):
            if fold(candidate) in self._words:
                return self._words[fold(candidate)]
        raise Unreadable

    def parse(self, texts: pa.StringArray) -> Parsed:
        encoded = pc.dictionary_encode(texts)  # The digits matter here, so shapes will not do.
        found, index = [*map(self._cached_plan, encoded.dictionary.to_pylist())], encoded.indices
        values = np.array([plan is True for plan in found], bool)[to_numpy(index)]
        codes = [plan if isinstance(plan, Problem) else 0 for plan in found]
        problems = np.array(codes, np.int64)[to_numpy(index)]
        return Parsed([], lambda formats, columns: (from_numpy(values, problems == 0), problems))
