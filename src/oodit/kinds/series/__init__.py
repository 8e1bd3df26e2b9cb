"""Tables whose rows are in time."""
