"""Choosing labelled rows for a person to correct, and writing them as a sheet."""
