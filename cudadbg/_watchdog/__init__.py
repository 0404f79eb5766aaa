"""Watches a worker from outside, and decides when a launch is hung."""
