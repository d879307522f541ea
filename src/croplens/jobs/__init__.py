"""From predictions to agronomy."""
