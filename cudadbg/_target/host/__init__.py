"""What can be told of the program's own process."""
