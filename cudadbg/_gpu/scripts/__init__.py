"""Each runs as a process of its own. They use only the standard library, because their start is waited for."""
