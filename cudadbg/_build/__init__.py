"""From source to probed device code: finding the compilers, running them, and caching what they make."""
