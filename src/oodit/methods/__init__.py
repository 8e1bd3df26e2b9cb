"""The parts that views are made of: representations and scorers, and how they are named."""
