"""The schema file: what the user wants from the data, and knows about each source."""

from hcrf.schemas.contents import TYPES, Label, Schema, SourceSettings
from hcrf.schemas.loading import SchemaLike, load_schema

__all__ = ["TYPES", "Label", "Schema", "SchemaLike", "SourceSettings", "load_schema"]
