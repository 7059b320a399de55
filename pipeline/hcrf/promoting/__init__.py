"""`promote`: moving an alias in the model registry."""
