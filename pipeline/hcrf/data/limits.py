"""Limits on input, far above real use. A row or file past one is refused; the others are read."""

MAX_FIELD_BYTES = 1_000_000  # Also for a raw string.
MAX_ROW_FIELDS = 20_000
MAX_LINE_BYTES = 16_000_000  # One row of a text file.
MAX_FIELD_LABELS = 500
MAX_TOKEN_LABELS = 500
MAX_DEPTH = 100  # Lists and objects inside one another.
MAX_NAME_LENGTH = 1_000  # A key, with the keys above it.
MAX_CARRIED = 1_000  # Distinct keys that one file carries to the output.
MAX_EXPANSION = 1_000  # Times a file's own size, once it has unpacked to more than FREE_BYTES.
FREE_BYTES = 256_000_000  # JSON that cannot be streamed may have this size too.

TOO_DEEP = f"a value is nested more deeply than the limit of {MAX_DEPTH}."
TOO_LONG = f"a row is longer than the limit of {MAX_LINE_BYTES:,} bytes."
TOO_MANY_KEYS = f"more keys would be carried to the output than the limit of {MAX_CARRIED:,}."
