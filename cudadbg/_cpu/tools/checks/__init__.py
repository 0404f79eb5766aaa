"""Finds races, unset memory, divergent barriers and lock orders. All but `checker` and `sites` is native code."""
