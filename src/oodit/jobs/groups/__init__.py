"""Flagged inputs in groups: what a check and a score report say is new, and of what sort."""
