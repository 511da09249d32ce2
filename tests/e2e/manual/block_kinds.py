"""Decides which test takes each block of the manual. Only the exceptions are listed."""

import re

from manual import BLOCKS

# Run by another file, which gives them the data or the model that they need. An empty text is a whole page.
TESTED_ELSEWHERE = {
    ("docs/clips.md", "video:decode"): "tests/e2e/clips/test_clips.py",
    ("docs/detection.md", "box_results"): "tests/e2e/detection/test_detection_examples.py",
    ("docs/function-examples.md", ""): "tests/frameworks/test_function_examples.py",
    ("docs/tutorial.md", ""): "tests/frameworks/test_tutorial.py",
}
DIAGRAMS = [("docs/architecture.md", "flowchart"), ("docs/glossary.md", "sample id")]
# Python that must not run here, or cannot. Its names and arguments are checked all the same.
NOT_RUN = {
    "it names a host or a socket": r"""["'][^"']*(\w:\d+|unix:|://)[^"']*["']""",
    "it needs a Ray cluster": r"ray\.init",
    "it needs torch_xla": r"torch_xla|\bxr\.",
    "it is the code that a reader leaves behind": r"tf\.data\.TFRecordDataset|DistributedSampler",
}
FRAMEWORKS = ("ray", "jax", "torch", "tensorflow")
LANGUAGES = ("yaml", "python", "sh")


def is_among(block, names):
    return any(block.page == page and text in block.text for page, text in names)


def kind_of(block):
    """One of LANGUAGES, "diagram", or "output" for what a program printed."""
    if is_among(block, DIAGRAMS):
        return "diagram"
    has_gap = block.language == "yaml" and re.search(r"(?m)^ *\.\.\.$", block.text)
    return block.language if block.language in LANGUAGES and not has_gap else "output"


def of_kind(kind):
    return [block for block in BLOCKS if kind_of(block) == kind]


def is_run_here(block):
    is_barred = block.language == "python" and any(re.search(each, block.text) for each in NOT_RUN.values())
    return not is_barred and not is_among(block, TESTED_ELSEWHERE)


def framework_of(block):
    """The one that a block names, or else the one that its page is about."""
    named = (name for name in FRAMEWORKS if re.search(rf"\b(import {name}|{name}\.)", block.text))
    return next(named, None) or next((name for name in FRAMEWORKS if f"{name}.md" in block.page), None)


def python_for(framework):
    return [block for block in of_kind("python") if framework_of(block) == framework]
