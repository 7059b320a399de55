"""The `hcrf` command: one thin file a command."""
