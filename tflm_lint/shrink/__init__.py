"""Rewrites of a model that need less memory and give the same results to the bit."""
