"""Every byte of RAM and flash, by region and by use."""
