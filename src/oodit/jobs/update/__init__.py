"""Teaching a fitted model from feedback, without its training data."""
