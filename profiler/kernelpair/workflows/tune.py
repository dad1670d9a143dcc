"""Searches the launch configurations of one pair's Triton kernel."""

from dataclasses import replace

from kernelpair.formats.entries import Entry
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings
from kernelpair.model.tuning import TuneOptions
from kernelpair.workflows.run import RunContext, collect_results


def tune_pair(context: RunContext, entry: Entry, settings: Settings, options: TuneOptions) -> Result:
    return collect_results(context, [entry], replace(settings, tune=options))[0]
