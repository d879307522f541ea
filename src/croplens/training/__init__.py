"""From examples to a model file. The only package that imports torch."""
