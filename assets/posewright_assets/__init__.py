"""Posewright's steps as Dagster assets. The work itself is done by the library."""
