"""Checking a batch as a whole against the known data."""
