"""Fit the default coefficients, and write them into the package."""

import json
import re
from typing import get_args

from benchmarks.columns.fitting import episode_of, fit_column_scores, fit_gate, train, with_scores
from benchmarks.columns.pairs import fit_pairs
from benchmarks.columns.trials import correction_trials, list_trials, trials
from benchmarks.corpora import arguments
from hcrf.training.encoder import word_vectors
from hcrf_core.sources.coefficients import DEFAULTS_FILE, Coefficients, Variant

corpora = arguments(__doc__).corpora
tables, lists = [*map(train, trials(corpora))], [*map(train, list_trials(corpora))]
corrected, fitted = [*map(train, correction_trials(corpora))], {}
for variant in get_args(Variant):
    used = [each for each in tables if variant != "crf_only" or each.trial.kind == "rows"]
    known = corrected if variant != "crf_only" else []
    scores = fit_column_scores(*([episode_of(x, variant) for x in some] for some in (used, known)))
    gate = fit_gate([with_scores(each, variant, scores) for each in used + known + lists])
    pairs = fit_pairs(corpora, word_vectors("default" if variant == "vectors" else "none"))
    fitted[variant] = Coefficients(scores, gate, pairs).named()
text = re.sub(
    r"\[[^]]*]", lambda found: json.dumps(json.loads(found[0])), json.dumps(fitted, indent=1)
)
DEFAULTS_FILE.write_text(text + "\n")
