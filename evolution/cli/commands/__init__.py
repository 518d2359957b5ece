"""The commands that belong to no phase."""
