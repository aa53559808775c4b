"""Whether each operator has a kernel that accepts it, and what kernels cost."""
