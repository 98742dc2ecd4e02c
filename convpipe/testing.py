"""Help for testing plugins."""

from convpipe.engine.inprocess import Workbench

__all__ = ["Workbench"]
