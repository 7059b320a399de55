"""The methods that the two papers compare or survey, one a file, on the engine's hooks."""
