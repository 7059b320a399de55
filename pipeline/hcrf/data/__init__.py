"""Input of every kind, as batches of tuples in one Arrow layout."""

from hcrf.data import limits
from hcrf.data.columns import conform
from hcrf.data.planning import Data, Plan, Unit, plan
from hcrf.data.rows import FIELDS, Reject, Rows

__all__ = ["FIELDS", "Data", "Plan", "Reject", "Rows", "Unit", "conform", "limits", "plan"]
