"""The CPU device: a model of a card that runs probed PTX, with no GPU."""
