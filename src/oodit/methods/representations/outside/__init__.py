"""A model of the user's that oodit cannot look into, and knows only by its probabilities."""
