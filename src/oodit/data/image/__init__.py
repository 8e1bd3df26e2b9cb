"""The kind `images`."""
