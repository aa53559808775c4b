"""Whether all that an interpreter points into is still there when it is invoked."""
