"""`promote`: give an alias to a registered version, if it is no worse than the one that has it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from hcrf import tracking
from hcrf.cluster import open_cluster
from hcrf.data import Data, plan
from hcrf.data.tables import UnitShare, require_readable
from hcrf.errors import HcrfError, InputError
from hcrf.evaluating.job import summarise
from hcrf.evaluating.recording import log_evaluation
from hcrf.evaluating.scores import Evaluation, Scores
from hcrf.inference.model import Model, load
from hcrf.promoting.comparing import Changes, VersionComparison, compare_versions
from hcrf.schemas import SchemaLike
from hcrf.settings.keywords import reading_from
from hcrf.settings.running import LARGE_TO_LABEL, locations, should_track

MEASURES = ("field_f1", "token_accuracy")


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

    @property
    def conclusion(self) -> str:
        uri = f"models:/{self.name}@{self.alias}"
        if self.outcome == "refused":
            worse = sum(bool(verdict.worse) for verdict in self.sources.values())
            return (
                f"Refused: version {self.candidate} is worse on {worse:,} of "
                f"{len(self.sources):,} sources. {uri} stays version {self.holder}."
            )
        if self.outcome == "unchanged":
            return f"{uri} is version {self.candidate} already."
        before = f"; it was version {self.holder}" if self.holder else ""
        return f"{self.outcome.capitalize()}: {uri} is version {self.candidate}{before}."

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
    schema: SchemaLike | None = None,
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
    schema: a schema file, or a dict of its shape. Its pins apply to both versions.
    options: those of `Reading`.
    """
    reading = reading_from(options)
    if not 0 <= margin <= 1:
        raise InputError(f"--margin must be between 0 and 1, not {margin}.")
    if roll_back and not (data is None and version is None):
        raise InputError("--roll-back takes neither test data nor --version.")
    tracking.check_alias(alias)
    holder = tracking.alias_version(name, alias)
    if roll_back:
        result = Promotion(name, alias, "rolled back", holder, tracking.roll_back(name, alias))
        if holder:
            tracking.tag_version(name, holder, {f"{alias}.verdict": result.conclusion})
        return result
    candidate = load(f"models:/{name}/{'latest' if version is None else version}")
    result = Promotion(name, alias, "promoted", holder, str(candidate.origin).rpartition("/")[2])
    if result.candidate == holder:
        return replace(result, outcome="unchanged")
    models = [candidate, _load_holder(result, candidate, data)] if holder else [candidate]

    params = {"alias": alias, "candidate": candidate.origin, "holder": holder, "margin": margin}
    tracked = should_track(track, by_default=False)
    with tracking.start_run(f"promote {name} {result.candidate}", params, enabled=tracked) as run:
        scores: list[Evaluation] = []
        if data is not None:
            models = [model.taught(model.schema(schema)) for model in models]
            labels, schema = models[0].field_labels, candidate.schema(schema)
            found = plan(
                data,
                reading,
                labelled=True,
                segments=candidate.segments,
                labels=labels,
                schema=schema,
            )
            require_readable(found)
            with open_cluster(workers, address, large=found.size > LARGE_TO_LABEL) as cluster:
                cluster.check_visible(locations(data))
                parts = [UnitShare(unit) for unit in found.units]
                comparison = compare_versions(
                    cluster, [model.engine for model in models], parts, independent, schema
                )
            scores = [
                summarise(t, m.engine) for t, m in zip(comparison.tallies, models, strict=True)
            ]
            result = replace(result, sources=_verdicts(scores, comparison, margin))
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
        run.describe(result.conclusion, needs_attention=result.outcome == "refused")
        _tag_candidate(result, scores, data)
    return replace(result, run_id=run.id)


def _tag_candidate(result: Promotion, scores: list[Evaluation], data: Data | None) -> None:
    """Leave the verdict and its grounds on the version, whether or not the job is tracked."""
    tags: dict[str, object] = {"verdict": result.conclusion}
    for prefix, evaluation in zip(["", "holder_"], scores, strict=False):
        measures = {measure: getattr(evaluation.overall, measure) for measure in MEASURES}
        tags |= {prefix + name: f"{x:.4f}" for name, x in measures.items() if x is not None}
    if scores:
        tags["test_data"] = ", ".join(map(str, locations(data))) or "(in memory)"
        worse = [source for source, verdict in result.sources.items() if verdict.worse]
        tags["worse_on"] = ", ".join(worse) or "no source"
    prefixed = {f"{result.alias}.{name}": value for name, value in tags.items()}
    tracking.tag_version(result.name, result.candidate, prefixed)


def _load_holder(result: Promotion, candidate: Model, data: Data | None) -> Model:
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


def _verdicts(
    scores: list[Evaluation], comparison: VersionComparison, margin: float
) -> dict[str, Verdict]:
    verdicts = {}
    for source, new in scores[0].sources.items():
        old = scores[1].sources.get(source) if len(scores) > 1 else None
        before, after = old.measures() if old else {}, new.measures()
        worse = [m for m in MEASURES if (after[m] or 0.0) < (before.get(m) or 0.0) - margin]
        fixed, broken = (comparison.changes.get((source, up), Changes()) for up in (True, False))
        verdicts[source] = Verdict(old, new, worse, fixed, broken)
    return verdicts
