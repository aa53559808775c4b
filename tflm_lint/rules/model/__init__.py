"""Whether there is a sound model, and where it lies."""
