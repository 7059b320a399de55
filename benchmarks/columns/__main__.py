"""Fit the default coefficients, and write them into the package."""

import json
import re
from typing import get_args

from benchmarks.columns.fitting import episode_of, fit_column_scores, fit_gate, train, with_scores
from benchmarks.columns.pairs import fit_pairs
from benchmarks.columns.trials import list_trials, trials
from benchmarks.corpora import arguments
from hcrf.training.encoder import word_vectors
from hcrf_core.sources.coefficients import DEFAULTS_FILE, Coefficients, Variant

corpora = arguments(__doc__).corpora
tables, lists = [*map(train, trials(corpora))], [*map(train, list_trials(corpora))]
fitted = {}
for variant in get_args(Variant):
    used = [each for each in tables if variant != "crf_only" or each.trial.kind == "rows"]
    scores = fit_column_scores([episode_of(each, variant) for each in used])
    gate = fit_gate([with_scores(each, variant, scores) for each in used + lists])
    pairs = fit_pairs(corpora, word_vectors("default" if variant == "vectors" else "none"))
    fitted[variant] = Coefficients(scores, gate, pairs).named()
text = re.sub(
    r"\[[^]]*]", lambda found: json.dumps(json.loads(found[0])), json.dumps(fitted, indent=1)
)
DEFAULTS_FILE.write_text(text + "\n")
