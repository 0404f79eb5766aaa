"""What a debug build adds to PTX for the CPU back end. No assembler ever sees it."""

STATEMENT = "statement"  # an instruction that does nothing, where a thread can be stopped
KEPT = "%kept_"  # registers that stay readable all through their function
