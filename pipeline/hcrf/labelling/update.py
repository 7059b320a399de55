"""Brings an output folder up to date with the input, and does only the work that is missing."""

import logging
import uuid
from collections.abc import Collection
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial

import pyarrow as pa
import xxhash

from hcrf import storage
from hcrf.cluster import Cluster
from hcrf.data import memory
from hcrf.data.columns import unify
from hcrf.data.tables import listing
from hcrf.drift.sample import merge
from hcrf.errors import HcrfError, InputError
from hcrf.labelling import work
from hcrf.labelling.columns import OutputColumns
from hcrf.labelling.files import Drafts, read_parquet, write_arrow
from hcrf.labelling.folder import PROFILES, REJECTS, SAMPLE, STAGING, Folder
from hcrf.labelling.manifest import VERSION, Entry, Manifest, Stored
from hcrf.labelling.moves import find_moves, readdress_rejects
from hcrf.labelling.naming import part_name, rank_files
from hcrf.labelling.nights import describe_night
from hcrf.labelling.outcome import FileResults, Outcome, require_some
from hcrf.labelling.profiles import load_profiles, save_profiles, store_name
from hcrf.labelling.request import Request
from hcrf.labelling.samples import sample_of
from hcrf.labelling.source_settings import digest, settings_digest
from hcrf.labelling.survey import survey
from hcrf.wide.formats import stored_formats

log = logging.getLogger("hcrf")


class Update:
    """The constructor decides what to keep and what to label, or refuses. `run` does the work."""

    def __init__(self, request: Request, folder: Folder) -> None:
        self._request, self._folder = request, folder
        overwrite, keep_missing = request.options.overwrite, request.options.keep_missing
        self._store = store_name(request.model.digest, request.settings)
        self._stamps = {file: _stamp(file) for file in {unit.file for unit in request.plan.units}}
        self._files = request.fingerprints()
        self._old = folder.manifest or request.manifest(pa.schema([]))
        moves = find_moves(self._old.files, request.plan, self._files)
        self._moved = set(moves.values())
        earlier = {moves.get(file, file): entry for file, entry in self._old.files.items()}
        self._old = replace(self._old, files=earlier)
        self._changes = _changes(self._old, request)
        if self._changes and self._old.files and not overwrite:
            raise InputError(
                f"{folder.location} was labelled with {' and '.join(self._changes)}. Add "
                "--overwrite to label everything again and replace it, or choose another --out."
            )
        if not (request.has_schema or overwrite) and any(e.settings for e in earlier.values()):
            raise InputError(
                f"{folder.location} was labelled with a schema's pins or other settings for its "
                "sources. Give --schema again, or add --overwrite to label them without it."
            )
        missing = self._missing(overwrite, keep_missing)
        self._intact = {
            file: entry
            for file, entry in self._old.files.items()
            if file not in missing and not self._is_damaged(entry)
        }
        self._kept = {
            file: entry
            for file, entry in self._intact.items()
            if not self._changes and self._is_current(file, entry)
        }
        self._todo = {file: mark for file, mark in self._files.items() if file not in self._kept}
        self.units = [unit for unit in request.plan.units if unit.file in self._todo]
        if again := [file for file in self._todo if file in self._old.files]:
            log.info("Labelling again, to replace their earlier rows:\n%s", listing(again))

    def _missing(self, overwrite: bool, keep_missing: bool) -> set[str]:
        """Return the files whose rows are to be dropped, because they have left the input."""
        present = {*self._files, *dict(self._request.plan.unreadable)}
        gone = [file for file in self._old.files if file not in present]
        if gone and not (overwrite or keep_missing):
            raise InputError(
                f"{self._folder.location} holds the rows of files that are not in this input:\n"
                f"{listing(gone)}\nAdd --overwrite to drop those rows or --keep-missing to keep "
                "them, or choose another --out."
            )
        if gone and keep_missing and self._changes:
            raise InputError(
                f"{self._folder.location} was labelled with {' and '.join(self._changes)}, and "
                f"these files are not here to label again:\n{listing(gone)}\nLeave out "
                "--keep-missing to drop their rows, or choose another --out."
            )
        lost = [file for file in gone if keep_missing and self._is_damaged(self._old.files[file])]
        if lost and not overwrite:
            raise InputError(
                f"The rows of these files are damaged in {self._folder.location}, and the files "
                f"are not here to label again:\n{listing(lost)}\nPut them back in the input, or "
                "add --overwrite to drop their rows."
            )
        return set(lost if keep_missing else gone)

    def _is_current(self, file: str, entry: Entry) -> bool:
        """A file that has left the input cannot be labelled again, so its rows stay as they are."""
        request = self._request
        now = self._files.get(file), settings_digest(request.schema, entry), request.table_digest
        if file not in self._files and request.options.wide_only and entry.table != now[2]:
            raise InputError(
                f"The schema's types have changed, and {file} is not here to label again. Leave "
                "out --keep-missing to drop its rows, or choose another --out."
            )
        # Columns of text can be made again from the stored fields. Typed ones need their evidence.
        remade = not (request.options.wide_only or request.schema.has_types)
        table = now[2] if remade else entry.table
        return file not in self._files or now == (entry.fingerprint, entry.settings, table)

    def _is_damaged(self, entry: Entry) -> bool:
        return any(stored.name in self._folder.damaged for stored in entry.stored)

    def run(self, cluster: Cluster) -> Outcome:
        request, folder, old = self._request, self._folder, self._old
        extra = old.extra if self._kept else pa.schema([])
        if self._todo:
            extra = unify([extra, request.plan.extra_schema()])
        added = request.added_labels(old.added_labels if self._kept else ())
        columns = request.columns(extra, added)
        job = self._prepare(cluster, columns)
        results = self._label(cluster, job)
        self._set_aside_emptied(results)
        require_some([*results.entries, *self._kept], results.unreadable.items())
        kept = self._carry_over(cluster, job, results.unreadable)
        kept |= {f: readdress_rejects(folder, f, kept[f]) for f in self._moved & kept.keys()}
        ranks = rank_files(results.entries, {file: e.rank for file, e in old.files.items()})
        new = {
            file: replace(
                entry,
                fingerprint=self._files[file],
                rank=ranks[file],
                content=request.plan.fingerprints[file],
                size=request.plan.listed.get(file),
                settings=settings_digest(request.schema, entry),
                table=request.table_digest,
            )
            for file, entry in results.entries.items()
        }
        in_order = sorted((kept | new).items(), key=lambda item: item[1].rank)
        files = {file: _named(entry) for file, entry in in_order}
        samples = [results.sampler.sample()]
        if kept:
            samples.append(sample_of(folder, {file: old.files[file] for file in kept}, self._moved))
        sample = merge(samples)
        manifest = replace(request.manifest(extra), files=files, unreadable=results.unreadable)
        outdated = not folder.manifest or old.version < VERSION or folder.damaged or self._moved
        if self._todo or outdated or (files, self._changes) != (old.files, []):
            sources = describe_night(request, files, [sample, samples[0]], old)
            others = self._others(sample, columns, manifest.rows_labelled)
            manifest = replace(manifest, sources=sources, others=others)
        else:
            manifest = replace(old, unreadable=results.unreadable)
        pins = request.pin_records(results.pins, old.pins)
        manifest = replace(manifest, pins=pins, added_labels=added, formats=job.formats)
        if manifest != folder.manifest:
            folder.publish(manifest)
        folder.clear(STAGING)
        folder.clear(PROFILES, but=self._store)
        reused = sum(entry.rows_labelled for entry in kept.values())
        parts = [folder / part.name for entry in files.values() for part in entry.parts]
        rejects = [folder / part.name for entry in files.values() for part in entry.rejects]
        return Outcome(
            manifest,
            sample,
            new_files=new,
            rows_reused=reused + results.rows_reused,
            read_labelled=partial(read_parquet, *parts),
            read_rejects=partial(read_parquet, *rejects),
            out=folder.location,
        )

    def _label(self, cluster: Cluster, job: work.Job) -> FileResults:
        request, folder, columns = self._request, self._folder, job.columns
        results = FileResults(request.plan, self._todo)
        if not self.units:
            return results
        staged, tasks = folder.sizes(STAGING), []
        evidence = {
            name: xxhash.xxh3_64_hexdigest(profile) for name, profile in job.profiles.items()
        }
        tables = [(name, asdict(table)) for name, table in request.schema.sources.items()]
        job_digest = digest(
            self._store,
            tables,
            evidence,
            request.table_digest,
            stored_formats(job.formats),
            columns.schema.serialize().to_pybytes().hex(),
        )
        for unit in self.units:
            unit_digest = digest(job_digest, unit.file, self._todo[unit.file], unit.index)
            name = f"{STAGING}/{unit_digest}.done"
            tasks.append(work.UnitTask(unit, folder / name, name in staged))
        with closing(cluster.map(work.stage, tasks, job, folder / STAGING)) as receipts:
            results.gather(self.units, receipts, self._check_unchanged)
        return results

    def _prepare(self, cluster: Cluster, columns: OutputColumns) -> work.Job:
        """Find the profiles and formats, starting from any that are stored."""
        request, store = self._request, self._folder / self._store
        basis = {file: entry.fingerprint for file, entry in self._kept.items()} | self._todo
        settled = {source for entry in self._kept.values() for source in entry.sources}
        stored = load_profiles(store, basis, settled, request.schema)
        files, earlier = (
            basis if stored is None else self._todo,
            request.earlier_formats(self._old.formats),
        )
        job = survey(request, cluster, files, columns, stored or {}, earlier)
        if files or stored is None:
            save_profiles(store, job.profiles, basis, request.schema)
        return job

    def _set_aside_emptied(self, results: FileResults) -> None:
        """Count a file that has lost all its rows as unreadable, so that its earlier rows stay."""
        for file, earlier in self._intact.items():
            now, rows = results.entries.get(file), earlier.rows_labelled
            if now is None or now.rows_labelled or not rows:
                continue
            reason = f"it had {rows:,} rows, and has none now."
            if self._request.options.overwrite:
                log.warning("%s: %s Its earlier rows are dropped.", file, reason)
            else:
                results.unreadable[file] = f"{reason} Mend it, or add --overwrite to drop them."
                del results.entries[file]

    def _check_unchanged(self, file: str) -> str | None:
        now, listed = _stamp(file), self._request.plan.listed.get(file)
        same = now == self._stamps[file] and now[0] == listed
        return None if same else "it changed while it was being read."

    def _carry_over(
        self, cluster: Cluster, job: work.Job, unreadable: Collection[str]
    ) -> dict[str, Entry]:
        """Return the earlier output that is kept, after adding any new columns to it.

        The earlier rows of a file that has become unreadable are kept too.
        """
        folder, before, columns = self._folder, self._old.extra, job.columns
        failed = {f: e for f, e in self._intact.items() if f in unreadable}
        if failed and (self._changes or unify([columns.extra, before]) != columns.extra):
            raise HcrfError(
                f"{folder.location} is left as it was, since these files could not be labelled "
                f"again:\n{listing(list(failed))}\nMend them, or remove them and add --overwrite."
            )
        if failed:
            log.warning("The rows of an earlier run stay for:\n%s", listing(list(failed)))
        kept = self._kept | failed
        same_labels = not columns.wide or set(columns.wide) == {
            *self._request.taught.field_labels,
            *self._old.added_labels,
        }
        table = self._request.table_digest
        same_labels = same_labels and all(entry.table == table for entry in kept.values())
        if not kept or (before == columns.extra and same_labels and self._old.version == VERSION):
            return kept
        log.info("The output has new columns. Adding them to the earlier parts.")
        parts = [(folder / part.name, e.header) for e in kept.values() for part in e.parts]
        with closing(
            cluster.map(work.widen, parts, before, columns, job.formats, folder / STAGING)
        ) as drafts:
            return {
                file: replace(
                    entry,
                    parts=[draft for _ in entry.parts for draft in next(drafts)],
                    table=table,
                    values=entry.values * (entry.table == table),
                )
                for file, entry in kept.items()
            }

    def _others(self, sample: pa.Table, columns: OutputColumns, rows: int) -> list[Stored]:
        staging, name = self._folder / STAGING, uuid.uuid4().hex
        others = [replace(write_arrow(f"{staging}/{name}", sample), name=SAMPLE)]
        if not rows:  # Readers need a part to learn the schema from.
            with Drafts(staging, columns.schema) as drafts:
                drafts.write(pa.Table.from_batches([], columns.schema))
            others.append(replace(drafts.written[0], name=part_name((0,), 0)))
        return others


def _changes(old: Manifest, request: Request) -> list[str]:
    changes, settings = [], request.settings
    if old.model["sha256"] != request.model.digest:
        origin = old.model["uri"] or "made from a schema, or in Python"
        changes.append(f"another model ({origin}, SHA-256 {old.model['sha256'][:12]})")
    for name in sorted({*old.settings, *settings} - {"rename"}):  # Release 0.1.0 stored that one.
        if name == "schema" and old.settings.get(name) != settings.get(name):
            changes.append("other labels, descriptions, names or examples in --schema")
        elif old.settings.get(name) != settings.get(name):
            was = old.settings.get(name, "the default")
            changes.append(f"another --{name.replace('_', '-')} ({'on' if was is True else was})")
    return changes


def _stamp(file: str) -> tuple[int | None, int | None]:
    if file == memory.NAME:
        return None, None
    system, path = storage.locate(file)
    info = system.get_file_info(path)
    return info.size, info.mtime_ns


def _named(entry: Entry) -> Entry:
    parts, rejects = (
        [replace(s, name=folder + part_name(entry.rank, i)) for i, s in enumerate(stored)]
        for folder, stored in [("", entry.parts), (f"{REJECTS}/", entry.rejects)]
    )
    return replace(entry, parts=parts, rejects=rejects)
