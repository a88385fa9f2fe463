"""Games of radio devices: channel selection, measured channel traces and power control."""
