"""What each source looks like, from a sample of its labelled rows, and how that has changed."""
