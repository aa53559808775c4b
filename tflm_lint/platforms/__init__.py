"""One module for each SDK, RTOS or C library."""
