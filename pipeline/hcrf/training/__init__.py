"""Training: shards hold the rows, and the driver steps the optimiser."""
