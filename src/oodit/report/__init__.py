"""Self-contained HTML reports, built as plain data and then a template."""
