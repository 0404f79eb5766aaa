"""Puts a cause into words, from its facts alone."""
