"""Reads input of every kind as batches of rows in one Arrow layout.

Names are imported on first use, so that `Model.label` can use `values` without loading the rest.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
