"""Fine-tuning a copy of the user's classifier, so that it can tell the unknown."""
