"""Correcting a result by hand, and teaching a model from the corrections."""
