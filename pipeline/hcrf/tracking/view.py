"""What MLflow's table of runs shows: a name, a description and a few columns."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from hcrf.credentials import redact
from hcrf.tracking.text import as_value

NAME, DESCRIPTION, ATTENTION = "mlflow.runName", "mlflow.note.content", "needs_attention"
OUTCOME_TAGS = (DESCRIPTION, ATTENTION)
ATTENTION_MARK = "⚠"

# The columns in order, with their widths in pixels. One that no run has is not shown.
COLUMN_WIDTHS = {
    f"tags.`{NAME}`": 330,
    "metrics.`unseen_sources_field_f1`": 190,
    "metrics.`held_out_rows_field_f1`": 180,
    f"tags.`{DESCRIPTION}`": 620,
    "metrics.`dev_field_f1`": 120,
    "metrics.`field_f1`": 120,
    "metrics.`rows_labelled`": 120,
    "metrics.`alarms`": 90,
    f"tags.`{ATTENTION}`": 130,
}

# An underscore inside a word means nothing in Markdown.
_MARKDOWN = re.compile(r"[\\`*~<\[$]|&(?=\S)|(?<![^\W_])_")


def outcome_tags(description: str, *, needs_attention: bool) -> dict[str, str]:
    """Return the tags for a run's outcome. MLflow reads a description as Markdown: ours is text."""
    line = " ".join(as_value(description).split())
    text = as_value(_MARKDOWN.sub(lambda match: f"&#{ord(match[0])};", line))
    return {DESCRIPTION: text, ATTENTION: str(needs_attention)}


def short_name(locations: Sequence[str | os.PathLike[str] | None], parts: int = 1) -> str:
    """Name some files in a run's name, by the last `parts` of the first one's path."""
    paths = [PurePosixPath(redact(os.fspath(each))) for each in locations if each is not None]
    if not paths:
        return "(in memory)"
    name = "/".join(paths[0].relative_to(paths[0].anchor).parts[-parts:]) or str(paths[0])
    return name + (f" and {len(paths) - 1:,} more" if paths[1:] else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
