"""The arithmetic of rows in time."""
