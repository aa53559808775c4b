"""Sizes, spans, errors and files. Knows nothing of TFLM or firmware."""
