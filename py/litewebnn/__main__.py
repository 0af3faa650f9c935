import sys

from litewebnn.cli import main

sys.exit(main())
