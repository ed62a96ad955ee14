"""The pages. They show and change a project only through the library."""

PAGES_URL = "POSEWRIGHT_PAGES"
"""The environment variable in which Dagster finds their address."""
PAGES_PORT = 3001
