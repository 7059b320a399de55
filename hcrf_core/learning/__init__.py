"""The optimiser and its priors, and the measures that domain adaptation uses."""
