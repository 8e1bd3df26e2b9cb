"""What the known data looks like as a whole, for a batch to be compared with."""
