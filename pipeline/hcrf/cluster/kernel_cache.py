"""One Numba cache for all copies of the same code.

Numba files compiled code under the path of its source, so a submitted job, which runs a copy,
would compile again what its node's image holds already. To prevent that, set NUMBA_CACHE_DIR and
NUMBA_CACHE_LOCATOR_CLASSES=hcrf.cluster.kernel_cache.ByContent on the nodes.
"""

import hashlib
from functools import cache
from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator


class ByContent(UserProvidedCacheLocator):
    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return cache_name(Path(py_file).parent)


@cache
def cache_name(package: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(package.glob("*.py")))
    return f"{package.name}_{hashlib.sha256(sources).hexdigest()[:32]}"
