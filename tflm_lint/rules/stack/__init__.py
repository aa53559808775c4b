"""Whether each stack holds its worst case."""
