"""What an image shows of the TFLM that is linked into it."""
