"""The cluster interface on Ray. No other package imports Ray."""
