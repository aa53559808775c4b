"""Arm Cortex-M, from Armv6-M to Armv8.1-M."""
