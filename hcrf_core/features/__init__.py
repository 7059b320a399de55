"""The features of a token, and the language in which feature sets are written."""
