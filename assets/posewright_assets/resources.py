"""The project as a resource, whose configuration is the Launchpad's view of `params.yaml`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from posewright import Project, UserError
from posewright.params import locate
from posewright.store.params_file import fields


def project_resource(project: Project) -> dg.ResourceDefinition:
    @dg.resource(config_schema=_schema(), description="What is set here goes to params.yaml first.")
    def params(context: dg.InitResourceContext) -> Iterator[Project]:
        with plain_failures():
            for line in project.take_inbox():
                dg.get_dagster_logger().info(line)
            project.configure(dict(_flatten(context.resource_config)))
        try:
            yield project
        finally:
            project.record()

    return params


@contextmanager
def plain_failures() -> Iterator[None]:
    """Show a user's mistake as its message, and do not retry it."""
    try:
        yield
    except UserError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def _schema() -> dict[str, Any]:
    """No field has a default: an open Launchpad would write stale values over the file's."""
    schema: dict[str, Any] = {}
    for key, info in fields():
        section, name = locate(schema, key)
        section[name] = dg.Field(dg.Any, is_required=False, description=info.description)
    return schema


def _flatten(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
