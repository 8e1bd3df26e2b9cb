"""Distances, subspaces and scales: the linear algebra that parts share."""
