"""The kind `vectors`: rows of numbers, such as embeddings."""
