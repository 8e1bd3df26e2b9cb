"""Tables: their files, their cells, and the schema that a fit fixes."""
