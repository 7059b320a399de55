"""Fitting the column model's default coefficients on development sources."""
