"""One reader for each file format, and the parts that readers share."""
