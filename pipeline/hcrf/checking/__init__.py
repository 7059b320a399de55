"""What `check` finds out about labelled data before it is trained on."""
