"""Measurements behind the figures in docs/. Each module runs with `python -m`."""
