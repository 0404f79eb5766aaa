"""`python -m cudadbg`."""

import sys

from cudadbg._frontend.cli import main

sys.exit(main())
