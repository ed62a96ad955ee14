"""`python -m posewright`."""

from posewright.cli.main import program

program()
