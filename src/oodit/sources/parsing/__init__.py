"""From the ways that people write numbers, dates and times to their values."""
