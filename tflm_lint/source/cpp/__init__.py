"""Reads C and C++ with tree-sitter: declarations, calls and constants."""
