"""Loading a model, and labelling Python lists or Arrow tables with it."""
