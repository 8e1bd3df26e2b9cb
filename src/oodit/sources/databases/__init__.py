"""Databases: reading a table or a query, and following one as it grows."""
