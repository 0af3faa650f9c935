"""What the tests in CPython and in the browser share. A page gets a copy of this package too."""
