"""Whether a launch is hung."""
