"""Whether there is an arena, and whether it suits its model."""
