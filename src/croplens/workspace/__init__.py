"""The web app's folder: its surveys, corrections and models, in SQLite and in files."""
