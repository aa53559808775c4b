"""What an ELF image or a linker map says."""
