"""Accuracy with default settings, beside the peers."""
