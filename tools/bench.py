"""Starts the benchmark. Python finds its package beside this script."""

import sys

from benchmark.command import main

sys.exit(main())
