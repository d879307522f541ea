"""Model files, their predictions and their scores."""
