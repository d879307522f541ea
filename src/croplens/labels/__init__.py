"""Annotation files as examples; one module for each format."""
