"""Machine code: the functions of an image, their frames, and who calls whom with what."""
