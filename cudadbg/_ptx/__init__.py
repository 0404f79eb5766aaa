"""One model of PTX, shared by the probes, the analyses and the CPU device."""
