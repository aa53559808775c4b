"""Flash images: the files that are written to a device, in place of the ELF image."""
