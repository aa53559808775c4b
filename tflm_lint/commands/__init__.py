"""One module for each command, from its options to its result."""
