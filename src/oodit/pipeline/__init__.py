"""The steps of a fit and of scoring: split, fit, fuse, calibrate, decide."""
