"""Probes the modules of a program that was built elsewhere, as the driver loads them."""
