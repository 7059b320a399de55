"""`inspect`: what a model has learnt, and why it gives a label."""
