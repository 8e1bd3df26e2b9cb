"""Predicting each column of a table from the others."""
