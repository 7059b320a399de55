from benchmarks.accuracy import columns, sources, strings
from benchmarks.corpora import arguments

PARTS = {
    "strings": strings.ours,
    "string-peers": strings.peers,
    "pruning": strings.pruning,
    "capitals": strings.capitals,
    "adaptation": strings.adaptation,
    "columns": columns.ours,
    "column-parts": columns.parts,
    "drafts": columns.drafts,
    "many-sources": columns.many_sources,
    "sources": sources.ours,
    "source-peers": sources.peers,
    "abstention": sources.abstention,
}

options = arguments("Accuracy with default settings, beside the peers.", list(PARTS))
for part in options.only:
    PARTS[part](options.corpora)
