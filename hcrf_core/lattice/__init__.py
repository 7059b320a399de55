"""Exact inference on scores: linear chains and semi-Markov chains."""
