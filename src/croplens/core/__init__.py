"""Errors, and the few values that every layer passes."""
