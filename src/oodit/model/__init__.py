"""What a fit learns, and the one way that it scores a batch. A model never changes."""
