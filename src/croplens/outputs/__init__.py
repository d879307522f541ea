"""A result as a table, map layer, overlay or report. Knows no job."""
