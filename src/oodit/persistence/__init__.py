"""The model file, and the migrations that open older ones."""
