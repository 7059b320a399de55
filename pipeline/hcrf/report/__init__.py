"""An evaluation as one HTML page, with no scripts and no outside requests."""

from hcrf.report.page import render

__all__ = ["render"]
