"""One package for each CPU. Other code uses `interface.Arch`, which it gets from `registry`."""
