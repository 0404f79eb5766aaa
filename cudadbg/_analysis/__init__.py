"""What can be told about PTX without running it."""
