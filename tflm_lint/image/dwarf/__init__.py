"""Declarations from DWARF 2 to 5, read one unit at a time.

pyelftools decodes every attribute of every entry that it passes, which takes about a second for
one C++ unit. These modules step over what they do not need.
"""
