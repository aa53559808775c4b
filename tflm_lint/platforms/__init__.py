"""One module for each SDK, RTOS or C library. `interface` says what each may declare."""
