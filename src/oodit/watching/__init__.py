"""`oodit watch`: following a source, appending the results, and sending the events."""
