"""Small kernels, one for each form of an instruction, with what a GPU gave for them. See `record`."""
