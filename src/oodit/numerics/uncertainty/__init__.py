"""Second-order predictors, and the measures that decompose them."""
