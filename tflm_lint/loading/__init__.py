"""Reads the files of one run into models and one image."""
