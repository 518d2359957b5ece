"""What nearly every run imports. See `forking`."""

import gc
from importlib import import_module

for name in (
    *("evolution.start", "evolution.skills.job", "evolution.cli.terminal"),
    *("evolution.programs.adapter", "dspy.clients.lm", "dspy.predict", "gepa", "numpy"),
    *("git", "github", "detect_secrets.core.scan"),
):
    import_module(name)
gc.freeze()
