"""A grid with known true probabilities. docs/reference/simulator.md describes it."""

from gridjob.simulation.damage import Damage
from gridjob.simulation.folder import write_folder
from gridjob.simulation.grid import Grid, simulate
from gridjob.simulation.mechanisms import PRESETS, Mechanisms

__all__ = ["PRESETS", "Damage", "Grid", "Mechanisms", "simulate", "write_folder"]
