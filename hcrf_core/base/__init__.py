"""Arrays, strings, hashes, the file container, and the means to write compiled kernels."""
