"""Limits on input, far above real use. A row past one is rejected; the others are read."""

MAX_FIELD_BYTES = 1_000_000  # Also for a raw string.
MAX_ROW_FIELDS = 20_000
MAX_LINE_BYTES = 16_000_000  # One row of a CSV or JSON Lines file.
MAX_FIELD_LABELS = 500
MAX_TOKEN_LABELS = 500
MAX_DEPTH = 100  # Lists and objects inside one another.
