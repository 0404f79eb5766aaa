"""Where each thread is."""
