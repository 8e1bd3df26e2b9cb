"""Engines that work somewhere other than this process."""
