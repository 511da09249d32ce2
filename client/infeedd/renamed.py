"""Keeps released import paths working, for programs and for pickles, after a module is renamed."""

import importlib
import sys

# By released name: the module's name today, and the same for the names in it that have changed.
_MODULES = {
    "handover": ("shm_socket", {"Handover": "ShmSocket"}),
    "passes": ("reopenable", {"Passes": "Reopenable"}),
    "roster": ("resolver", {"Roster": "Resolver"}),
    "sharing": ("load_balancer", {}),
}


def add_aliases() -> None:
    """Both names give the same module object, so that a setting changed through either takes effect."""
    for released, (current, members) in _MODULES.items():
        module = importlib.import_module(f"infeedd.{current}")
        for old, new in members.items():
            setattr(module, old, getattr(module, new))
        sys.modules[f"infeedd.{released}"] = module
        setattr(sys.modules["infeedd"], released, module)
