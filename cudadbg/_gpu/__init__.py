"""The worker on a real GPU. `observer/` is loaded into the program, and the rest reads what it writes."""
