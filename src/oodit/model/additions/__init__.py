"""What feedback adds to a fitted model. The fit's views stay as they are, and so does the meaning
of its calibration scores."""
