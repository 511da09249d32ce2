"""Pipelines that call the functions of user_functions.py."""

import sys
from pathlib import Path

from support import encoded, folder, picture, running, write_files

PYTHON = {"executable": sys.executable, "path": [str(Path(__file__).parent)]}
PICTURES = [picture(i, 30 + 2 * i, 40 - i) for i in range(12)]


def step(name, probability=1, **arguments):
    return {"python": {"function": f"user_functions:{name}", "args": arguments, "probability": probability}}


def write_photos(directory):
    """Each has its number as its label."""
    files = {f"{i:02}/a.png": encoded(image, "PNG") for i, image in enumerate(PICTURES)}
    return folder(write_files(directory, files))


def with_python(pipelines, python=None, **options):
    return running({"python": PYTHON | (python or {}), "pipelines": pipelines}, **options)
