"""From UTF-8 to tokens, and batches of rows."""
