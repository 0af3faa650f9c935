import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])  # Python put the package's own folder there

from benchmark.command import main

sys.exit(main())
