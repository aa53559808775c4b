"""Whether the firmware fits the RAM, the heap and the flash."""
