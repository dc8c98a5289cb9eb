"""The table of scenarios. Each module of this package has those of one subject."""

import importlib
import pkgutil

SUBJECTS = [
    importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)
]
SCENARIOS = [scenario for subject in SUBJECTS for scenario in subject.SCENARIOS]
