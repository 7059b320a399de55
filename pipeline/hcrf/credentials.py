"""Find and remove the credentials that a URL may carry."""

import re

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^\s/@:]*(:[^\s@]*)?@([^\s/]*@)?")
# Any parameter may be a secret. A question mark with no NAME= after it is a glob's wildcard.
_QUERY = re.compile(r"""(://[^\s?]*)\?[^\s"'=/]*=[^\s"']*""")


def redact(text: str) -> str:
    """Remove the user, password and query from every URL in `text`."""
    return _QUERY.sub(r"\1", _USER_AND_PASSWORD.sub("", text))


def holds_secret(text: str) -> bool:
    """Return whether a URL in `text` has a user, a password or a query."""
    return redact(text) != text
