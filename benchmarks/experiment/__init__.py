"""What to run: settings, the checked plan, and the identity by which runs are compared."""

from reflexgrad_benchmarks.experiment.conditions import Key, planned_keys
from reflexgrad_benchmarks.experiment.files import load_experiment, shipped_experiments
from reflexgrad_benchmarks.experiment.settings import Experiment

__all__ = ["Experiment", "Key", "load_experiment", "planned_keys", "shipped_experiments"]
