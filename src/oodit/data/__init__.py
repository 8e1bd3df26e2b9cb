"""Files and in-memory objects, read in batches."""
