from cudadbg._card import Footprint, blocks_per_sm, footprint

__all__ = ["Footprint", "blocks_per_sm", "footprint"]
