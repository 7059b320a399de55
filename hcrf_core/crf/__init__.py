"""The hierarchical CRF: its states and weights, its likelihood, and decoding."""
