"""The `expert` section of a config."""

from ...envs.checks import Settings


class ExpertSettings(Settings):
    pass
