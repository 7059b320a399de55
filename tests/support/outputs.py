import json

import pyarrow as pa
import pyarrow.parquet as pq

from hcrf.demonstrating.synthetic import crawl

SITES = crawl(seed=1, rows=120)  # Other rows than the models' own. They have not seen `echo`.


def texts(row):
    return [field["text"] for field in row["fields"]]


def labels(table):
    return [[field["label"] for field in fields] for fields in table["fields"].to_pylist()]


def tuples(site="echo", start=0, stop=40):
    return [row | {"fields": texts(row)} for row in SITES[site][start:stop]]


def write(path, rows, **options):
    """Parquet or JSON Lines, by the suffix. A string among the rows is a line as it stands."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, **options)
    else:
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        path.write_text("".join(f"{line}\n" for line in lines))
    return path


def ids(out):
    return pq.read_table(out)["id"].to_pylist()


def manifest(out):
    return json.loads((out / "_manifest.json").read_bytes())


def published(out):
    """The content of all that readers see."""
    files = [*out.glob("*.parquet"), *out.glob("_rejects/*"), *out.glob("_manifest.json")]
    return {file.relative_to(out): file.read_bytes() for file in files}
