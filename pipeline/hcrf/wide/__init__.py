"""The wide table that a schema describes: a typed column for each label and each part."""
