"""From files and in-memory objects to records, with one module for each format."""
