"""A random forest on quantile bins. It knows nothing of OOD detection."""
