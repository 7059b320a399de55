"""The data that one call of `train` reads: training rows, target rows and held-out rows."""

import os
from itertools import chain
from typing import Any

import pyarrow as pa

from hcrf import storage
from hcrf.data import Data, Plan, Unit, plan
from hcrf.data.files import identity
from hcrf.data.sampling import sample
from hcrf.data.tables import UnitShare, require_readable, share_out
from hcrf.errors import InputError
from hcrf.schemas import Schema
from hcrf.settings.reading import Reading
from hcrf.settings.running import LARGE_TO_TRAIN
from hcrf.tracking import Run
from hcrf.training.schema_rows import rows_of

_DEV_ROWS = 5000  # At most this many held-out rows of each source are scored.


class TrainingInputs:
    """Plans the reading of each set of data, and refuses a file that `out` would overwrite."""

    def __init__(
        self, reading: Reading, segment: bool, out: storage.Location | None, schema: Schema
    ) -> None:
        self._reading, self._segment, self._out, self._schema = reading, segment, out, schema
        self._plans: dict[str, Plan] = {}

    def add_training(self, data: Data | None, known_labels: list[str]) -> None:
        """Plan the labelled rows, and those that the schema's examples make."""
        if data is not None:
            self._plans["training"] = self._plan(data, known_labels, labelled=True)
        elif self._segment:
            raise InputError("--segment needs labelled rows; a schema alone cannot teach it.")
        if not self._segment and (rows := rows_of(self._schema, alone=data is None)):
            self._plans["schema"] = plan(rows, Reading(), labelled=True, segments=False)

    def add_target(self, data: Data) -> None:
        self._plans["target"] = self._plan(data, [], labelled=False)

    def read_dev(self, data: Data, known_labels: list[str]) -> list[pa.Table]:
        """Return a sample of the held-out rows."""
        found = self._plans["dev"] = self._plan(data, known_labels, labelled=True)
        rows = sample(chain.from_iterable(map(UnitShare, found.units)), _DEV_ROWS)
        if not rows:
            raise InputError("--dev has no rows.")
        return rows

    @property
    def large(self) -> bool:
        """Whether the training data is large enough to repay starting Ray."""
        size = sum(unit.size for unit in self._training_units())
        return size * (4 if self._segment else 1) > LARGE_TO_TRAIN

    def fingerprints(self) -> list[list[str]]:
        plans = [found for context, found in self._plans.items() if context != "dev"]
        return [sorted(found.fingerprints.values()) for found in plans]

    def shard_arguments(self, workers: int) -> list[tuple[Any, ...]]:
        """Return each worker's share of the training rows and, if there is one, of the target."""
        shares = [share_out(self._training_units(), workers)]
        if target := self._plans.get("target"):
            shares.append(share_out(target.units, workers))
        return list(zip(*shares, strict=True))

    def log_to(self, run: Run) -> None:
        if run.enabled:
            for context, found in self._plans.items():
                run.log_data(context, found.fingerprints)

    def _training_units(self) -> list[Unit]:
        plans = [
            self._plans[context] for context in ("training", "schema") if context in self._plans
        ]
        return [unit for found in plans for unit in found.units]

    def _plan(self, data: Data, labels: list[str], *, labelled: bool) -> Plan:
        found = plan(
            data,
            self._reading,
            labelled=labelled,
            segments=self._segment,
            labels=labels,
            schema=self._schema,
        )
        require_readable(found)
        out = self._out
        if out is not None and identity(os.fspath(out)) in {identity(u.file) for u in found.units}:
            raise InputError(f"{out} is one of the input files; the model would replace it.")
        return found
