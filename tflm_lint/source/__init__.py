"""C and C++ text: arrays and declarations."""
