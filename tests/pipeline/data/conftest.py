import pickle
from collections import Counter
from types import SimpleNamespace

import pytest

from hcrf.data import FIELDS, conform, plan
from hcrf.settings.reading import Reading


@pytest.fixture
def read():
    """Reads data as a worker would, and gives every part as plain lists."""

    def read(data, *, labelled=False, segments=False, unit_bytes=1 << 24, labels=(), **options):
        schema = options.pop("schema", None)
        planned = plan(
            data,
            Reading(**options),
            labelled=labelled,
            segments=segments,
            unit_bytes=unit_bytes,
            labels=labels,
            schema=schema,
        )
        batches = [
            rows for unit in planned.units for rows in pickle.loads(pickle.dumps(unit)).read()
        ]
        schema, extra = planned.extra_schema(), {}
        for rows in batches:
            assert rows.fields.type == FIELDS
            rows.fields.validate(full=True)
            assert len(rows) == len(rows.fields) == len(rows.text) == len(rows.source)
            for name, array in zip(
                schema.names, conform(rows.extra, schema, len(rows)), strict=True
            ):
                extra.setdefault(name, []).extend(array.to_pylist())
        fields = [row for rows in batches for row in rows.fields.to_pylist()]
        return SimpleNamespace(
            plan=planned,
            fields=fields,
            texts=[[field["text"] for field in row] for row in fields],
            labels=[[field["label"] for field in row] for row in fields],
            numbers=[n for rows in batches for n in rows.numbers.tolist()],
            raw=[text for rows in batches for text in rows.text.to_pylist()],
            sources=[source for rows in batches for source in rows.source.to_pylist()],
            rejects={r.row: r.reason for rows in batches for r in rows.rejects},
            header=batches[0].header if batches else None,
            extra=extra,
            names=[[field["name"] for field in row] for row in fields],
            skipped=sum((Counter(rows.skipped) for rows in batches), Counter()),
            error=" ".join(reason for _, reason in planned.unreadable),
        )

    return read


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
