"""What the source calls things: types, functions and variables, from the DWARF of a -G build."""
