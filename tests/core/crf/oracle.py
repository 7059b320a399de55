"""A model's distribution by enumeration, from the names of its weights alone.

Nothing here calls the engine. Text is words between single spaces, and the only features are a
word, its length, the word before it and, if asked, the vectors of a word and of its string.
"""

from itertools import pairwise, product

import numpy as np
from scipy.special import logsumexp

TEMPLATES = ["text", "length", "text[-1]"]
PHRASES = ["a b", "cc", "b cc a a b"]
VECTORS = {"a": [3, 4, 0], "b": [0, -5, 12], "cc": [8, 0, -6]}
REAL_TERMS = {"token": 3, "word": 2, "value": 2}


def word_features(words, t):
    return [
        ("text", words[t]),
        ("length", str(len(words[t]))),
        ("text[-1]", words[t - 1] if t else ""),
    ]


def real_values(words, t):
    """Return the real-valued features of word `t`, by the start of their weights' names."""

    def unit(vector):
        return np.array(vector) / np.linalg.norm(vector)

    own = unit(VECTORS[words[t]])
    whole = sum(unit(VECTORS[word]) for word in words)
    terms = {"token": own, "word": unit(own[:2]), "value": unit(whole[:2])}
    return {("vector", k, str(i)): x for k, values in terms.items() for i, x in enumerate(values)}


class Oracle:
    def __init__(self, weights, pairs, structure, segment):
        """`weights` maps names to numbers; `pairs` maps field labels to their token labels."""
        self.weights, self.pairs, self.structure, self.segment = weights, pairs, structure, segment

    def score(self, words, labelling):
        """`labelling` lists (start, end, field label, token labels)."""
        names = [("field_start", labelling[0][2]), ("field_end", labelling[-1][2])]
        names += [("field_step", a[2], b[2]) for a, b in pairwise(labelling)]
        for start, end, field, tokens in labelling:
            if self.segment:
                features = [word_features(words, t) for t in range(start, end)]
                for label in (field, "(any field)"):
                    names += [(*feature, "begin", label) for feature in features[0]]
                    names += [(*feature, "end", label) for feature in features[-1]]
                names.append(("segment", f"length {end - start}", field))
                if " ".join(words[start:end]) in PHRASES:
                    names.append(("segment", "phrase", field))
            else:
                features = [word_features(words[start:end], t) for t in range(end - start)]
            flat = [feature for token in features for feature in token]
            once = self.structure == "fields" and not self.segment
            names += [(*feature, "field", field) for feature in (set(flat) if once else flat)]
            for token, own in zip(tokens, features, strict=True):
                names += [("pair", field, token), *((*feature, "token", token) for feature in own)]
            names += [("token_start", tokens[0]), ("token_end", tokens[-1])]
            names += [("token_step", *pair) for pair in pairwise(tokens)]
        return sum(self.weights.get(name, 0.0) for name in names) + self.real(words, labelling)

    def real(self, words, labelling):
        if ("vector", "token", "0", "field", "C") not in self.weights:
            return 0.0
        total = 0.0
        for start, end, field, tokens in labelling:
            for t, token in enumerate(tokens, start):
                tags = [("field", field), ("token", token)]
                for scope in ["begin"] * (t == start) + ["end"] * (t == end - 1):
                    tags += [(scope, field), (scope, "(any field)")]
                where = (words, t) if self.segment else (words[start:end], t - start)
                for name, x in real_values(*where).items():
                    total += x * sum(self.weights.get((*name, *tag), 0.0) for tag in tags)
        return total

    def labellings(self, fields, cut):
        """Every labelling of a row with its score; at any boundaries if `cut`."""
        words = " ".join(fields).split()
        given = [0]
        for text in fields:
            given.append(given[-1] + len(text.split()))
        gaps = product([False, True], repeat=len(words) - 1)
        cuts = [[0, *(t + 1 for t, on in enumerate(gap) if on), len(words)] for gap in gaps]
        found = {}
        for bounds in cuts if cut else [given]:
            options = [
                [
                    (start, end, field, tokens)
                    for field, labels in self.pairs.items()
                    for tokens in product(labels, repeat=end - start)
                ]
                for start, end in pairwise(bounds)
            ]
            found |= {labelling: self.score(words, labelling) for labelling in product(*options)}
        return found

    def loss(self, row):
        """`row` lists (text, field label or None, token labels or Nones)."""

        def agrees(labelling):
            return len(labelling) == len(row) and all(
                len(tokens) == len(known)
                and label in (None, field)
                and (
                    self.structure == "fields"
                    or all(k in (None, t) for k, t in zip(known, tokens, strict=True))
                )
                for (_, _, field, tokens), (_, label, known) in zip(labelling, row, strict=True)
            )

        every = self.labellings([text for text, _, _ in row], self.segment)
        return logsumexp(list(every.values())) - logsumexp(
            [s for y, s in every.items() if agrees(y)]
        )
