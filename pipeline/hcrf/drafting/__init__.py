"""Writing schema files: a draft from unlabelled sources, and pins from a review sheet."""
