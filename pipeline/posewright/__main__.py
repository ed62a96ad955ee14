"""`python -m posewright`."""

import sys

from posewright.cli.main import main

sys.exit(main())
