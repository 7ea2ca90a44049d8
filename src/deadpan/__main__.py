"""`python -m deadpan`."""

import sys

from deadpan.cli import main

sys.exit(main())
