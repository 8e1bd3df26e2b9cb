"""What is done with a model or with data. Each job returns plain data."""
