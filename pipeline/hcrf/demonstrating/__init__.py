"""`demo`, and the synthetic crawl that it uses."""
