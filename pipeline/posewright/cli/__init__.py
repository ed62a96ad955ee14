"""The `posewright` command."""
