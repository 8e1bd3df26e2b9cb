"""`oodit serve`: a detector behind HTTP."""
