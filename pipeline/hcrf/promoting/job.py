"""`promote`: give an alias to a registered version, if it is no worse than the alias's holder."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hcrf import tracking
from hcrf.cluster import Cluster, open_cluster
from hcrf.data import Data, plan
from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.data.tables import UnitShare, column, locate_row, number, require_readable
from hcrf.errors import HcrfError, InputError
from hcrf.evaluating.job import log_evaluation, summarise
from hcrf.evaluating.scores import NO_SOURCE, Evaluation, Scores
from hcrf.evaluating.tallying import Tally, _count
from hcrf.inference.labeller import Labeller, Profiles, build_profiles
from hcrf.inference.model import Model, load
from hcrf.settings.keywords import reading_from
from hcrf.settings.running import LARGE_TO_LABEL, locations, should_track
from hcrf_core.base.arrays import Ints
from hcrf_core.crf.metrics import compare
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import RowError

MEASURES = ("field_f1", "token_accuracy")
_EXAMPLES = 3  # For each source, of rows fixed and of rows broken.

# A row's grade. It is fixed when its grade rises, and broken when that falls.
_FIELD_WRONG, _TOKEN_WRONG, _RIGHT = range(3)


@dataclass(frozen=True)
class ChangedRow:
    """A row fixed or broken, with one mistake of the version that does worse on it."""

    place: str
    row: list[str | None]
    level: str  # "field" or "token"
    gold: str | None
    mistaken_for: str | None  # None where the field's boundaries were missed.


@dataclass
class Changes:
    rows: int = 0
    examples: list[ChangedRow] = field(default_factory=list)

    def add(self, other: "Changes") -> None:
        self.rows += other.rows
        self.examples = (self.examples + other.examples)[:_EXAMPLES]


@dataclass(frozen=True)
class Verdict:
    """How the two versions do on one source. `worse` names the measures that fell too far."""

    holder: Scores | None
    candidate: Scores
    worse: list[str]
    fixed: Changes
    broken: Changes


@dataclass(frozen=True)
class Promotion:
    name: str
    alias: str
    outcome: str  # "promoted", "refused", "unchanged" or "rolled back"
    holder: str | None  # The version that had the alias before.
    candidate: str  # The version that has it now, unless it was refused.
    sources: dict[str, Verdict] = field(default_factory=dict)
    run_id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def promote(
    name: str,
    data: Data | None = None,
    *,
    version: str | int | None = None,
    alias: str = "champion",
    margin: float = 0.0,
    roll_back: bool = False,
    independent: bool = False,
    workers: int | None = None,
    address: str | None = None,
    track: bool | None = None,
    **options: Any,
) -> Promotion:
    """Give `alias` to a `version` of the registered model `name`, by default the latest.

    It is refused if, on any source of the labelled `data`, its field F1 or token accuracy is more
    than `margin` below the holder's. An alias with no holder needs no data.

    roll_back: give the alias back to its previous holder instead.
    options: those of `Reading`.
    """
    reading = reading_from(options)
    if not 0 <= margin <= 1:
        raise InputError(f"--margin must be between 0 and 1, not {margin}.")
    if roll_back and not (data is None and version is None):
        raise InputError("--roll-back takes neither test data nor --version.")
    holder = tracking.alias_version(name, alias)
    if roll_back:
        return Promotion(name, alias, "rolled back", holder, tracking.roll_back(name, alias))
    candidate = load(f"models:/{name}/{'latest' if version is None else version}")
    result = Promotion(name, alias, "promoted", holder, str(candidate.origin).rpartition("/")[2])
    if result.candidate == holder:
        return replace(result, outcome="unchanged")
    models = [candidate, _rival(result, candidate, data)] if holder else [candidate]

    params = {"alias": alias, "candidate": candidate.origin, "holder": holder, "margin": margin}
    tracked = should_track(track, by_default=False)
    with tracking.start_run(f"promote {name}", params, enabled=tracked) as run:
        if data is not None:
            labels = candidate.field_labels
            found = plan(data, reading, labelled=True, segments=candidate.segments, labels=labels)
            require_readable(found)
            with open_cluster(workers, address, large=found.size > LARGE_TO_LABEL) as cluster:
                cluster.check_visible(locations(data))
                parts = [UnitShare(unit) for unit in found.units]
                contest = _compete(cluster, [model.engine for model in models], parts, independent)
            scores = [summarise(t, m.engine) for t, m in zip(contest.tallies, models, strict=True)]
            result = replace(result, sources=_verdicts(scores, contest, margin))
            if run.enabled:
                run.log_data("evaluation", found.fingerprints)
            for prefix, evaluation in zip(["candidate_", "holder_"], scores, strict=False):
                log_evaluation(run, evaluation, prefix)
        if any(verdict.worse for verdict in result.sources.values()):
            result = replace(result, outcome="refused")
        elif tracking.alias_version(name, alias) != holder:
            raise HcrfError(f"models:/{name}@{alias} moved during the comparison. Run it again.")
        else:
            tracking.move_alias(name, alias, result.candidate)
        run.set_tags({"outcome": result.outcome})
    return replace(result, run_id=run.id)


def _rival(result: Promotion, candidate: Model, data: Data | None) -> Model:
    if data is None:
        raise InputError(
            f"Version {result.holder} holds models:/{result.name}@{result.alias}. Give labelled "
            f"test data, on which to compare version {result.candidate} with it."
        )
    holder = load(f"models:/{result.name}/{result.holder}")
    if holder.segments != candidate.segments:
        raise InputError(
            f"Only one of versions {result.holder} and {result.candidate} cuts raw strings into "
            "fields, so neither can stand in for the other. Use another name or alias."
        )
    return holder


@dataclass
class _Contest:
    """Counts for the candidate and then the holder, and changes by source and by whether fixed."""

    tallies: list[Tally]
    changes: dict[tuple[str, bool], Changes] = field(default_factory=dict)

    def add(self, other: "_Contest") -> None:
        for ours, theirs in zip(self.tallies, other.tallies, strict=True):
            ours.add(theirs)
        for key, changes in other.changes.items():
            self.changes.setdefault(key, Changes()).add(changes)


def _verdicts(scores: list[Evaluation], contest: _Contest, margin: float) -> dict[str, Verdict]:
    verdicts = {}
    for source, new in scores[0].sources.items():
        old = scores[1].sources.get(source) if len(scores) > 1 else None
        before, after = old.measures() if old else {}, new.measures()
        worse = [m for m in MEASURES if (after[m] or 0.0) < (before.get(m) or 0.0) - margin]
        fixed, broken = (contest.changes.get((source, up), Changes()) for up in (True, False))
        verdicts[source] = Verdict(old, new, worse, fixed, broken)
    return verdicts


def _compete(
    cluster: Cluster, models: list[CoreModel], parts: Sequence[UnitShare], independent: bool
) -> _Contest:
    entrants = [
        (model, {} if independent or model.graph.segment else build_profiles(cluster, model, parts))
        for model in models
    ]
    total = _Contest([Tally() for _ in models])
    with closing(cluster.map(_compete_on_part, parts, entrants)) as contests:
        for contest in contests:
            total.add(contest)
    return total


def _compete_on_part(part: UnitShare, entrants: list[tuple[CoreModel, Profiles]]) -> _Contest:
    labellers = [Labeller(*entrant) for entrant in entrants]
    total = _Contest([Tally() for _ in entrants])
    for table in part:
        table = table.append_column("position", from_numpy(np.arange(len(table))))
        marks = [_mark(table, labeller) for labeller in labellers]
        changes = _changes(table, *marks) if len(marks) > 1 else {}
        total.add(_Contest([each.tally for each in marks], changes))
    return total


class _Marks(NamedTuple):
    tally: Tally
    grades: Ints  # By row.
    mistakes: np.ndarray  # By row: the gold and the predicted label of one mistake.


def _mark(table: pa.Table, labeller: Labeller) -> _Marks:
    marks = _Marks(Tally(), np.full(len(table), _RIGHT), np.empty((len(table), 2), object))
    for rows, batch, prediction in labeller.predictions(table):
        try:
            comparison = compare(batch, prediction, labeller.model.states)
        except RowError as error:
            raise InputError(f"{locate_row(rows, error.row)}: {error}.") from None
        marks.tally.add(_count(rows, batch, comparison))
        positions = to_numpy(column(rows, "position"))
        for grade, found in [(_TOKEN_WRONG, comparison.tokens), (_FIELD_WRONG, comparison.fields)]:
            wrong = np.flatnonzero(found.gold != found.predicted)
            wrong = wrong[np.unique(found.rows[wrong], return_index=True)[1]]  # Each row's first.
            at, names = positions[found.rows[wrong]], np.array([*found.names, None], object)
            marks.grades[at] = grade
            marks.mistakes[at] = names[np.column_stack([found.gold[wrong], found.predicted[wrong]])]
    return marks


def _changes(table: pa.Table, candidate: _Marks, holder: _Marks) -> dict[tuple[str, bool], Changes]:
    names, source_of = number(column(table, "source"))
    sources, changes = [*names, NO_SOURCE], {}
    for fixed, better, worse in [(True, candidate, holder), (False, holder, candidate)]:
        rows = np.flatnonzero(better.grades > worse.grades)
        rows = rows[source_of[rows].argsort(kind="stable")]
        groups = np.unique(source_of[rows], return_index=True, return_counts=True)
        for source, start, count in zip(*groups, strict=True):
            shown = rows[start : start + min(count, _EXAMPLES)].tolist()
            examples = [_example(table, row, worse) for row in shown]
            changes[sources[source], fixed] = Changes(int(count), examples)
    return changes


def _example(table: pa.Table, row: int, marks: _Marks) -> ChangedRow:
    texts = [each["text"] for each in table["fields"][row].as_py()]
    level = "field" if marks.grades[row] == _FIELD_WRONG else "token"
    return ChangedRow(locate_row(table, row), texts, level, *marks.mistakes[row])
