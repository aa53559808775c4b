"""One package for each CPU architecture."""
