"""From a user's data and options to a `Model`: read, split, fit the views, fuse, calibrate."""
