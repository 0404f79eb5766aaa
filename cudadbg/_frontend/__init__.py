"""What users touch: the command line, the magics, the Python API and the pytest plugin."""
