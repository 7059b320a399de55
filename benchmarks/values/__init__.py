"""Typed values and parts, against references that share no code with the product."""
