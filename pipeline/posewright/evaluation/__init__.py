"""Metrics as array functions, and the figures that show them."""
