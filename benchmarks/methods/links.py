"""Links between similar rows (Satpal, 5.1.2 and equation 12).

Two similar fields, labelled or not, score their similarity when their labels are equal. This is a
cheaper relative of Li and McCallum's method: only nearest neighbours are linked, the links' weight
is not learnt, and inference is mean field. A raw string is cut first, and its cuts stay.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import kneighbors_graph

from benchmarks.corpora import Row
from benchmarks.methods.hooks import label
from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.crf.prediction import Prediction, output_fields
from hcrf_core.lattice.chain import Chain
from hcrf_core.model import CoreModel
from hcrf_core.sources.evidence import weigh
from hcrf_core.sources.layouts import RowFields
from hcrf_core.sources.profile import Profile
from hcrf_core.text.batch import Batch

_NEIGHBOURS = 5
_ROUNDS = 20


def similarities(texts: list[str]) -> csr_matrix:
    """Symmetric: the cosine of character n-grams, between each text and its nearest others."""
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3)).fit_transform(texts)
    nearest = kneighbors_graph(vectors, _NEIGHBOURS, mode="distance", metric="cosine")
    nearest.data = 1 - nearest.data
    return (nearest + nearest.T) / 2


def mean_field(chain: Chain, scores: Floats, rows: Ints, links: csr_matrix) -> Floats:
    """The fixed point of `added = links @ marginals(scores + added)`, reached with damping."""
    added = np.zeros_like(scores)
    for _ in range(_ROUNDS):
        marginals = chain.marginals(chain.pad(scores + added), rows)[1][:, : scores.shape[1]]
        added = (added + links @ marginals) / 2
    return added


def label_linked(
    model: CoreModel, rows: list[Row], batch: Batch, profile: Profile | None
) -> Prediction:
    cut = None
    if model.graph.segment:
        cut = label(model, batch)
        output = output_fields(batch, cut, cut.fields, model.states)
        batch = Batch(output.offsets, output.texts)
    split = SplitRows(model.potentials, batch)
    scores, order = split.field_scores(), model.reference.order if model.reference else 1.0
    if profile:
        given = model.potentials, model.reference, model.gate, profile
        scores, order = weigh(*given, split, RowFields.of(split)).mixture.scores(), 0.0
    chain = model.potentials.field_chain(order)

    known = [field for row in rows for field in row["fields"]]
    labels = np.array([field["label"] for field in known])[:, None] == model.states.field_labels
    texts, size = batch.texts.take(split.located.origin).tolist(), len(scores)
    links = similarities(texts + [field["text"] for field in known])[:size]
    scores = scores + links[:, size:] @ labels
    scores += mean_field(chain, scores, split.located.rows, links[:, :size])
    linked = split.decode(scores, chain)
    return replace(cut, fields=cut.fields._replace(labels=linked.fields.labels)) if cut else linked
