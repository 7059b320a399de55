"""The memory that training will need, scaled up from a real encoding of a sample."""

import pickle

import pyarrow as pa

from hcrf.data.tables import to_batch
from hcrf.settings.training import Settings
from hcrf.training.encoder import word_vectors
from hcrf.training.feature_file import choose_features
from hcrf.training.fitting import fitter_of
from hcrf_core.crf.labelled_fields import find_labelled_fields
from hcrf_core.crf.likelihood import Likelihood
from hcrf_core.crf.partitions import MESSAGES_KEPT
from hcrf_core.text.batch import locate_fields

_FIXED = 300 << 20  # Python, the libraries and the compiled kernels.
_COPIES_OF_WEIGHTS = 40  # L-BFGS's history and work space, the penalty, and gradients.
_FEATURE_GROWTH = 0.6  # Distinct features grow about as this power of the text (Heaps' law).
_WORK = 2.0  # Encoding a batch takes this many times the room of its result.


def estimate(sample: list[pa.Table], scale: float, segment: bool) -> int:
    """Peak bytes in one process with default settings, for `scale` times the sample's text.

    Equal fields are kept once a batch, so each table should be a batch as training cuts them.
    """
    settings = Settings(segment=segment)
    vectors = word_vectors(settings.vectors) if segment else None
    with fitter_of(sample, settings) as fitter:
        layout = fitter.choose_layout(choose_features(settings), vectors=vectors)
    states, sizes, messages = layout.design.states, [], 0
    for table in sample:
        batch = to_batch(table, labelled=True)
        tokens, located = locate_fields(batch, segment=segment)
        gold_fields = find_labelled_fields(batch, tokens.strings, located)
        likelihood = Likelihood(layout)
        likelihood.add(gold_fields.renumbered(states.field_labels, states.token_labels))
        sizes.append(_array_bytes((gold_fields, likelihood)) - _array_bytes(Likelihood(layout)))
        messages = max(
            messages, 2 * len(tokens.starts) * len(layout.design.output_tags) * (not segment)
        )
    growth = min(scale**_FEATURE_GROWTH, settings.max_features / max(len(layout.vocabulary), 1))
    weights = 8 * layout.size * growth * _COPIES_OF_WEIGHTS
    return int(
        _FIXED
        + scale * sum(sizes)
        + _WORK * max(sizes)
        + weights
        + 8 * min(messages, MESSAGES_KEPT)
    )


def _array_bytes(value: object) -> int:
    buffers: list[pickle.PickleBuffer] = []
    pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return sum(buffer.raw().nbytes for buffer in buffers)
