"""`python -m raschdif`."""

import sys

from raschdif.cli import main

if __name__ == "__main__":
    sys.exit(main())
