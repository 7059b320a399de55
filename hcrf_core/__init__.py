"""The engine: lexer, features, lattices, objective and model. Arrays in, arrays out."""
