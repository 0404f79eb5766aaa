"""Reports in a notebook."""
