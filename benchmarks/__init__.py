"""Measurements on real corpora. Each module runs as `python -m benchmarks.NAME CORPORA`."""
