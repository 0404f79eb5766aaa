"""Where everything goes before any code is made: segments, register slots, frames and shared memory."""
