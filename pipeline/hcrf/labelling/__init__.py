"""`label`: rows in, a folder of Parquet parts out, each row exactly once."""
