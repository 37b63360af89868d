"""Whole studies, and the demo."""

from gazelab.study.run import StudyRun, run_study
from gazelab.study.settings import write_settings_template

__all__ = ["StudyRun", "run_study", "write_settings_template"]
