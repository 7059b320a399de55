"""`evaluate`: scores, mistakes and the HTML report."""
