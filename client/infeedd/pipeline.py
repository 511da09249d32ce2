"""A pipeline that is written in Python."""

import dataclasses
import os
import sys
from collections.abc import Mapping
from typing import Any, SupportsIndex

from infeedd import config_file
from infeedd.config import builders, functions, plain
from infeedd.config.keys import PipelineKeys
from infeedd.errors import InvalidArgumentError
from infeedd.program import report
from infeedd.program.report import Report


@dataclasses.dataclass(kw_only=True)
class Pipeline(PipelineKeys):
    """Takes the keys of a pipeline in YAML. Relative paths start at the current folder.

    A field is a list of transforms, or `infeedd.field(...)`. A transform is one of `infeedd.ops`, its YAML
    as a dict, or a function `f(value, rng)`.

    Args:
        name: What messages, metrics and `to_yaml` call it.
        daemon: Top-level keys for its daemon, such as {"threads": 4, "memory_limit": "8GiB"}.
    """

    name: str = "train"
    daemon: Mapping[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        """A whole configuration. Functions, paths and types stay as they were given."""
        keys = builders.given({key.name: getattr(self, key.name) for key in dataclasses.fields(PipelineKeys)})
        if isinstance(self.fields, Mapping):
            keys["fields"] = {
                name: {"transforms": field} if isinstance(field, list | tuple) else field
                for name, field in self.fields.items()
            }
        if "pipelines" in (self.daemon or {}):
            raise InvalidArgumentError("daemon cannot hold pipelines; pass a dict to infeedd.Daemon instead")
        return {**(self.daemon or {}), "pipelines": {self.name: keys}}

    def to_yaml(self) -> str:
        """A file for `infeedd serve`. A comment in it lists the functions that must move into a module."""
        notes = []

        def placeholder(function: Any) -> str:
            name = functions.short_name(function)
            notes.append(
                f"# Put {name} and its arguments in a module, and name that in place of YOUR_MODULE.\n"
            )
            return f"YOUR_MODULE:{name}"

        # What is installed is found anyway.
        installed = (sys.prefix + os.sep, sys.base_prefix + os.sep)
        folders = dict.fromkeys(map(os.path.abspath, sys.path))
        path = [folder for folder in folders if os.path.isdir(folder) and not folder.startswith(installed)]
        text = plain.to_yaml(config_file.with_names(self, placeholder, path))
        return "".join(dict.fromkeys(notes)) + text

    def check(self, *, data: bool = False) -> Report:
        """The shapes, types and memory, or a DaemonError. With `data`, it also decodes every sample."""
        return report.run("check", self, ["--data"] if data else [])

    def preview(self) -> Report:
        """A picture of the first batch."""
        return report.run("preview", self, ["--", self.name], draws=True)

    def explain(self, id: SupportsIndex | None = None, **options: SupportsIndex | str) -> Report:  # noqa: A002
        """Where a sample comes from, and what each transform does to it.

        Args:
            id: Its `_id`. Or leave this out, and give `step` and `row`.
            options: `epoch`, and the other flags of `infeedd explain`. Give `seed`, `batch_size` and `epochs`
                if the iterator was given them.
        """
        given = builders.given({"id": id, **options})
        flags = [f"--{name.replace('_', '-')}={plain.to_plain(value)}" for name, value in given.items()]
        return report.run("explain", self, [*flags, "--", self.name], draws=True)
