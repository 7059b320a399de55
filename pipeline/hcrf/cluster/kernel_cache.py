"""Let all copies of the same code share one Numba cache.

Numba files compiled code under the path of its source, so a submitted job, which runs a copy,
would compile again what its node's image holds already. To prevent that, set NUMBA_CACHE_DIR and
NUMBA_CACHE_LOCATOR_CLASSES=hcrf.cluster.kernel_cache.ByContent on the nodes.
"""

from pathlib import Path

from numba.core.caching import UserProvidedCacheLocator

from hcrf_core.base.jit import source_digest


class ByContent(UserProvidedCacheLocator):
    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return f"{source_digest()}/{Path(py_file).parent.name}"
