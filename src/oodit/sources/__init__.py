"""From whatever a user passes to a `Source`, with one module for each form of data."""
