"""Whether the firmware was built for its target and its library."""
