"""Measuring a fitted detector on known and unknown inputs."""
