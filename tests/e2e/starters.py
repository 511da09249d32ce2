"""Running the configurations that `inspect` writes."""

import dataclasses
import tempfile
from pathlib import Path

import yaml

from support import read_all, run, running, valid_fields


def one_epoch(text):
    """A starter's configuration, with pipelines that end."""
    config = yaml.safe_load(text)
    for recipe in config["pipelines"].values():
        assert (recipe.pop("epochs", None) == "forever") == recipe.get("shuffle", False)
    return config


@dataclasses.dataclass
class Starter:
    text: str
    warnings: str
    pipelines: dict
    served: dict  # each pipeline's valid rows, by field

    @property
    def unused_features(self):
        return {line.split("# not used: ")[1] for line in self.text.splitlines() if "# not used: " in line}

    @property
    def unused_files(self):
        return [line[4:] for line in self.text.splitlines() if line.startswith("#   ")]


def starter_for(path):
    """It must pass `check` as it is written, and serve an epoch of each pipeline."""
    result = run("inspect", path, "--yaml")
    assert result.returncode == 0, result.stderr
    assert "needs a change" not in result.stderr
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "starter.yaml").write_text(result.stdout)
        checked = run("check", "-c", Path(directory, "starter.yaml"))
    assert checked.returncode == 0, checked.stderr + result.stdout
    config, served = one_epoch(result.stdout), {}
    assert config["pipelines"]
    with running(config) as daemon:
        for name in config["pipelines"]:
            batches = read_all(daemon, name)
            served[name] = valid_fields(batches)
    return Starter(result.stdout, result.stderr, config["pipelines"], served)


def in_stored_order(fields, name):
    return fields[name][fields["_id"].argsort()]
