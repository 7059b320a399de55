"""Label the fields of crawled rows, and the tokens inside them."""
