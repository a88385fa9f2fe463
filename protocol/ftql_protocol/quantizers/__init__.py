"""Quantizers: one module each, listed in `registry`, and bound to buffers by `codec`."""
