"""Small made-up files under the names that the manual's examples use."""

from tests.manual.inputs import cameras, glasses, stimuli, trackers  # noqa: F401  They fill the registry.
from tests.manual.inputs.registry import provide

__all__ = ["provide"]
