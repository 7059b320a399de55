"""Loading a model, and labelling Python lists with it."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hcrf.data.values import NamedText, fields_of
from hcrf.errors import InputError
from hcrf.inference.nested import to_python
from hcrf.inference.output import output_columns
from hcrf_core.base.archive import FormatError
from hcrf_core.base.arrays import offsets_of
from hcrf_core.base.strings import Strings
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict
from hcrf_core.sources.column_model import Hints
from hcrf_core.sources.profile import SAMPLE_ROWS, Profile
from hcrf_core.text.batch import BETWEEN, Batch, FieldNames

if TYPE_CHECKING:
    from hcrf.schemas import Schema, SchemaLike

MAX_TOP_K = 1000


@dataclass(frozen=True)
class SourceProfile:
    """What a run of `label` knew of one source: the labels of its columns, and its pins."""

    model_digest: str
    columns: Profile = field(repr=False)
    pins: dict[str, str]
    _engines: list[CoreModel] = field(default_factory=list, repr=False, compare=False)

    def extend(self, model: "Model") -> CoreModel:
        """Return the model's engine, with the labels that a schema added in that run."""
        if model.digest != self.model_digest:
            raise InputError("The profile was made with another model. Label the source again.")
        if not self._engines:
            engine = model.engine
            for label in [*self.columns.labels, *self.pins.values()]:
                engine = engine.with_labels([label])
            self._engines.append(engine)
        return self._engines[0]


@dataclass(frozen=True)
class Model:
    """A trained model. `origin` is the path or the versioned MLflow URI that it came from."""

    engine: CoreModel
    origin: str | None = None

    @property
    def field_labels(self) -> list[str]:
        return [label for label in self.engine.states.field_labels if label != BETWEEN]

    @property
    def token_labels(self) -> list[str]:
        return sorted(set(self.engine.states.shown_labels))

    @property
    def segments(self) -> bool:
        """Whether it cuts raw strings into fields."""
        return self.engine.graph.segment

    def schema(self, given: "SchemaLike | None" = None) -> "Schema":
        """The schema that it was trained with, or an empty one, with `given` laid over it."""
        from hcrf.schemas import load_schema

        kept = load_schema(self.engine.about.get("schema", {}))
        return kept if given is None else load_schema(given).over(kept)

    def taught(self, schema: "Schema") -> "Model":
        """Return the model with what `schema` adds to its own about the labels' meaning.

        A table with only a type or parts adds no label, so a pinned label touches no other source.
        """
        kept = self.schema()
        hints = {
            name: hints
            for name, hints in hints_of(schema).items()
            if hints != kept.column(name).hints
        }
        engine = self.engine.with_hints(hints)
        return self if engine is self.engine else Model(engine, self.origin)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of its file."""
        return hashlib.sha256(self.engine.to_bytes()).hexdigest()

    def __repr__(self) -> str:
        return f"<hcrf.Model with field labels {', '.join(self.field_labels)}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically, to a path or an object-store URI."""
        from hcrf.storage import write_bytes

        write_bytes(path, self.engine.to_bytes())

    def label(
        self,
        rows: Iterable[Any],
        *,
        one_source: bool = False,
        profile: SourceProfile | None = None,
        min_confidence: float | None = None,
        top_k: int = 1,
    ) -> list[dict[str, Any]]:
        """Label lists of fields, dicts or, if the model segments, raw strings.

        A field is a value, or a dict with its `text` and `name`. A row that is a dict gives one
        named field for each value in it, as it does in a JSON file. The rows can also be a table of
        Arrow, pandas, Polars or DuckDB, which is taken to be one source.

        Returns a dict for each row, with `confidence` and `fields` as in the output of
        `hcrf label`. Each row is labelled by itself, unless they all come from `one_source`, or
        from the source whose `profile` is given; see `hcrf.load_profile`.
        """
        check_decoding(min_confidence, top_k)
        if isinstance(rows, str):
            raise InputError("Pass a list of rows, not one string.")
        if hasattr(rows, "__arrow_c_stream__"):
            from hcrf.data.tables import python_rows

            rows, one_source = python_rows(rows, self.segments), True
        read = _read(rows, self.segments)
        raw = any(isinstance(row, str) for row in read)
        if raw and not self.segments:
            raise InputError(
                "A row must be a list of fields; to label raw strings, train with segment."
            )
        batch, has_text = _as_batch(read, raw)
        engine, evidence, pins = self.engine, None, None
        if profile is not None:
            engine, evidence, pins = profile.extend(self), profile.columns, profile.pins
        elif one_source and not raw:
            chosen = np.unique(batch.keys(), return_index=True)[1][:SAMPLE_ROWS]
            evidence = engine.profile(_as_batch([read[i] for i in chosen], raw)[0])
        prediction = predict(engine, batch, raw=raw, profile=evidence, pins=pins, k=top_k)
        return to_python(output_columns(engine, batch, prediction, min_confidence, has_text))


def hints_of(schema: "Schema") -> dict[str, Hints]:
    return {name: Hints(*label.hints) for name, label in schema.labels.items()}


def _read(rows: Iterable[Any], segments: bool) -> list[list[NamedText] | str]:
    read: list[list[NamedText] | str] = []
    for row in rows:
        try:
            read.append(fields_of(row, segments))
        except ValueError as error:
            raise InputError(f"Row {len(read) + 1} cannot be labelled: {error}") from None
    return read


def _as_batch(rows: Sequence[Any], raw: bool) -> tuple[Batch, Any]:
    """The batch, and whether each of its fields has a text that is not None."""
    if raw and any(row and not isinstance(row, str) for row in rows):
        raise InputError("Pass either lists of fields or raw strings, not both at once.")
    split = [()] * len(rows) if raw else rows
    fields = [field for row in split for field in row]
    try:
        texts = Strings.of([text or "" for _, text in fields])
        whole = Strings.of(row or "" for row in rows) if raw else None
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object[:80]!a} is not valid Unicode.") from None
    offsets = offsets_of(np.fromiter(map(len, split), np.int64, len(split)))
    batch = Batch(offsets, texts, whole, names=_number_names([name for name, _ in fields]))
    return batch, np.array([text is not None for _, text in fields], bool)


def _number_names(names: list[str | None]) -> FieldNames | None:
    distinct = [name for name in dict.fromkeys(names) if name]
    if not distinct:
        return None
    numbers: dict[str | None, int] = {name: i for i, name in enumerate(distinct)}
    return FieldNames(distinct, np.array([numbers.get(name, -1) for name in names], np.int64))


def check_decoding(min_confidence: float | None, top_k: int = 1) -> None:
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise InputError(f"--min-confidence must be between 0 and 1, not {min_confidence}.")
    if not 1 <= top_k <= MAX_TOP_K:
        raise InputError(f"--top-k must be between 1 and {MAX_TOP_K}, not {top_k}.")


ModelLike = Model | str | os.PathLike[str]


def load(model: ModelLike) -> Model:
    """Open a model file, an object-store URI, or an MLflow URI such as `models:/name@alias`."""
    if isinstance(model, Model):
        return model
    from hcrf import storage, tracking

    origin = os.fspath(model)
    if tracking.is_model_uri(origin):
        fetched = tracking.fetch_model(origin)
        content, origin = fetched.content, fetched.uri
    else:
        content = storage.read_bytes(origin)
    try:
        return Model(CoreModel.from_bytes(content), origin)
    except FormatError as error:
        raise InputError(f"{origin} {error}.") from None
