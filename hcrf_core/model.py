"""A trained model: all that labelling needs, and its file."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hcrf_core.base import archive
from hcrf_core.base.arrays import Floats, offsets_of, sizes_of
from hcrf_core.base.strings import Strings
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.crf.design import Design, Graph
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.scoring import Potentials
from hcrf_core.crf.states import States
from hcrf_core.crf.vocabulary import Vocabulary
from hcrf_core.features.templates import FeatureSet
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.sources.coefficients import default_coefficients
from hcrf_core.sources.column_model import ColumnModel, Hints
from hcrf_core.sources.layouts import RowFields
from hcrf_core.sources.pins import Pins, pinned_labels, without_ignored
from hcrf_core.sources.profile import Profile
from hcrf_core.sources.profiling import build_profile
from hcrf_core.sources.reference import Reference
from hcrf_core.sources.similarity import Similarity
from hcrf_core.text.batch import Batch

_MIN_ROWS = 4  # The CRF alone learns nothing about columns from fewer rows than this.


@dataclass(frozen=True)
class CoreModel:
    layout: WeightLayout
    weights: Floats
    reference: Reference | None = None
    about: Mapping[str, Any] = field(default_factory=dict)  # How it was trained; JSON values.
    vectors: WordVectors | None = None
    columns: ColumnModel | None = None  # None if it segments, or is from release 0.1.0.

    @property
    def graph(self) -> Graph:
        return self.layout.design.graph

    @property
    def states(self) -> States:
        return self.layout.design.states

    @cached_property
    def potentials(self) -> Potentials:
        return Potentials(self.layout, self.weights)

    @property
    def finds_unknown(self) -> bool:
        """Whether its predictions can say that a field is none of the labels."""
        return self.columns is not None

    @property
    def gate(self) -> Floats:
        """The coefficients that decide how far a field takes its column's label."""
        return (
            self.columns.coefficients if self.columns else default_coefficients("crf_only")
        ).gate

    def with_labels(self, labels: Iterable[str]) -> "CoreModel":
        """Add those of the field labels that the model lacks, in sorted order and without weights.

        A field gets such a label only from a pin or from evidence about its column.
        """
        new = sorted(set(labels) - {"", *self.states.field_labels})
        if not new:
            return self
        design = replace(self.layout.design, states=self.states.with_labels(new))
        reference = self.reference and self.reference.with_labels(len(new))
        return replace(self, layout=replace(self.layout, design=design), reference=reference)

    def with_hints(self, hints: Mapping[str, Hints]) -> "CoreModel":
        """Give the column model what a schema says of some labels, which may be new ones."""
        if not (hints and self.columns):
            return self
        model = self.with_labels(hints)
        return replace(
            model, columns=self.columns.with_hints(hints, list(model.states.field_labels))
        )

    def profile(
        self, sample: Batch, pins: Pins | None = None, source: str | None = None
    ) -> Profile | None:
        """Describe a source from a sample of its rows; None if they are too few or too wide.

        The model must have the labels of the `pins`. It may know the `source` from training.
        """
        if not self.columns and len(sample) < _MIN_ROWS:
            return None
        split = SplitRows(self.potentials, without_ignored(sample, pins))
        pinned = pinned_labels(sample, pins, self.states.field_labels)[split.located.origin]
        return build_profile(self.potentials, self.reference, self.columns, split, pinned, source)

    def fits(self, profile: Profile, sample: Batch, pins: Pins | None = None) -> bool:
        """Whether a stored profile still describes its source, given a sample of newer rows."""
        split = SplitRows(self.potentials, without_ignored(sample, pins))
        return not len(split.sequence_of) or profile.fits(RowFields.of(split))

    def __reduce__(self) -> tuple[Any, ...]:
        return CoreModel.from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        design, vocabulary = self.layout.design, self.layout.vocabulary
        facts = {
            "graph": asdict(design.graph),
            "features": {k: v for k, v in asdict(design.features).items() if v or k != "vectors"},
            "field_labels": design.states.field_labels,
            "token_labels": design.states.token_labels,
            "dense": vocabulary.dense,
            "about": self.about,
        }
        if design.states.added:
            facts["added_labels"] = design.states.added
        # The keys below are part of the file format, so some differ from the names in the code.
        arrays = {
            "states": np.stack([design.states.field_of, design.states.token_of]),
            "keys": vocabulary.keys,
            "counts": vocabulary.counts,
            "templates": vocabulary.templates.astype(np.uint16),
            "value_sizes": sizes_of(vocabulary.values.offsets).astype(np.uint16),
            "values": vocabulary.values.data,
            "column_counts": sizes_of(vocabulary.offsets).astype(np.uint16),
            "columns": vocabulary.tags,
            "weights": self.weights,
        }
        if reference := self.reference:
            facts["order"] = reference.order
            arrays |= {
                "likeness_keys": reference.similarity.keys,
                "likeness_ratios": reference.similarity.ratios.astype(np.float16),
                "repeats": reference.repeats,
                "trust": reference.trust,
            }
        if vectors := self.vectors or design.vectors:
            more_facts, more_arrays = vectors.stored()
            facts, arrays = facts | more_facts, {**arrays, **more_arrays}
        if self.columns:
            more_facts, more_arrays = self.columns.stored()
            facts, arrays = facts | more_facts, {**arrays, **more_arrays}
        # Only the models of release 0.1.0 say nothing of word vectors. They keep their bytes.
        return archive.dump("model", facts, arrays, 2 if "vectors" in self.about else 1)

    @classmethod
    def from_bytes(cls, content: bytes) -> "CoreModel":
        """Raises `archive.FormatError` for anything but a whole model."""
        facts, arrays = archive.load("model", content)
        (field_of, token_of), added = arrays["states"], facts.get("added_labels", 0)
        states = States(facts["field_labels"], facts["token_labels"], field_of, token_of, added)
        vectors = WordVectors.restored(facts, arrays) if "vectors" in facts else None
        design = Design(Graph(**facts["graph"]), FeatureSet(**facts["features"]), states, vectors)
        vocabulary = Vocabulary(
            arrays["keys"],
            arrays["counts"],
            arrays["templates"].astype(np.int64),
            Strings(offsets_of(arrays["value_sizes"]), arrays["values"]),
            offsets_of(arrays["column_counts"]),
            arrays["columns"],
            facts["dense"],
        )
        reference = None
        if "order" in facts:
            similarity = Similarity(
                arrays["likeness_keys"], arrays["likeness_ratios"].astype(float)
            )
            reference = Reference(similarity, arrays["repeats"], facts["order"], arrays["trust"])
        columns = ColumnModel.restored(facts, arrays, vectors) if "columns" in facts else None
        layout = WeightLayout(design, vocabulary)
        model = cls(layout, arrays["weights"], reference, facts["about"], vectors, columns)
        # Kernels do not check their indices.
        if not (
            len(model.weights) == model.layout.size
            and len(vocabulary.offsets) - 1 == len(vocabulary.counts) == len(vocabulary)
            and vocabulary.offsets[-1] == len(vocabulary.tags)
            and vocabulary.tags.max(initial=0) < len(design.tags)
            and np.isfinite(model.weights).all()
        ):
            raise archive.FormatError("is damaged: its parts do not fit together")
        return model
