"""Follows a run from outside, to its end."""
