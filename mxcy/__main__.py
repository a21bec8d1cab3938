"""`python -m mxcy` is the `mxcy` command."""

import sys

from mxcy.cli import main

if __name__ == "__main__":
    sys.exit(main())
