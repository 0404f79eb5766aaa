"""Rewrites PTX so that every resident thread publishes where it is."""
