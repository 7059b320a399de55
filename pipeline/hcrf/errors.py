"""Failures that commands report in a sentence, without a traceback."""


class HcrfError(Exception):
    """The job failed. Commands exit with 1."""


class InputError(HcrfError, ValueError):
    """Wrong usage or unusable input, which the user can mend. Commands exit with 2."""
