"""A verdict, a p-value and a reason for each input."""
