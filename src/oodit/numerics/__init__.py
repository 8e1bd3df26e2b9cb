"""Forests, distances, networks and backbones. Nothing here knows what a detector is."""
