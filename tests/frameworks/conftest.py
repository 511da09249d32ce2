"""Each file here runs in a process of its own, since frameworks can abort when imported together."""

from fixtures import *  # noqa: F403
