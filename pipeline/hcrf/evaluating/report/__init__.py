"""An evaluation as one HTML page, with no scripts and no outside requests."""

from hcrf.evaluating.report.page import render

__all__ = ["render"]
