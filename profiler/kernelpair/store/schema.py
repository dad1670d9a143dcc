"""The JSON keys of everything that is stored: reports, the history, `answers.json` and saved reproducers.

A key never changes within a format version. To rename an attribute, write its entry as `key=attribute`.
A class or an attribute that has no entry can be neither stored nor loaded.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override
from cattrs.preconf.json import JsonConverter, make_converter

from kernelpair.formats.entries import Origin
from kernelpair.model import device, failure, measurements, outcome, pair, roofline, timing, tuning
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.result import PhaseStart, Result
from kernelpair.model.settings import Settings, TimingOptions
from kernelpair.model.setup import Setup
from kernelpair.reporting.result_summary import ResultSummary
from kernelpair.store.records import JobRecord, SavedOptions

STORED_KEYS: dict[type, str] = {
    Result: """
        pair device versions settings started_at outcome duration_s probes failure uses_tf32 notes
        missing_sides=untimed_variant_notes kernels memory timing other_processes work ceilings phases samples
        log inputs has_backward tuning attempts is_training compared_distributions
    """,
    PhaseStart: "phase time_s",
    device.Device: "id model uuid memory_bytes",
    device.GpuModel: "name sm_count limits",
    device.SmLimits: "capability threads blocks shared_bytes reserved_shared_bytes_per_block registers",
    device.Versions: "python torch triton cuda",
    failure.Failure: "recipe discrepancy repair",
    failure.Recipe: """
        condition draw=draw_index sign_seed factor changed_weights copied_weights
        calls_before=prior_call_count fill tolerance is_plain=is_standalone input_seeds input_transforms
        weight_seed sign_flipped_weights is_training
    """,
    failure.InputTransform: """
        seed uniform_range signs min_magnitude keeps_zeros integer_limits factor rounding_step sharpened_dim
        halves_slices zeroes_suffix sorted_dims keeps_shared_elements
    """,
    failure.Discrepancy: """
        output shape wrong=mismatch_count columns=column_count wrong_share=mismatch_fractions
        kernel_errors=kernel_error_histogram module_errors=reference_error_histogram worst=worst_elements
    """,
    failure.MismatchedElement: "index actual expected error",
    failure.Repair: "changes source",
    measurements.Kernel: """
        side name grid threads_per_block registers_per_thread shared_bytes launches gpu_time_us
        local_bytes_per_thread location listings build=build_hash tuned=autotune_config
        first_launch=first_launch_index replay constants
    """,
    measurements.Listing: "text source_lines",
    measurements.Replay: """
        period_us warps_per_sm sm_activity_pct warps_pct tensor_pct dram_pct peak_dram_bytes_per_s
        footprint_bytes l2_bytes
    """,
    measurements.MemoryUse: """
        side inputs_bytes weights_bytes outputs_bytes peak_bytes temporaries_bytes growth_bytes allocations
    """,
    measurements.Allocation: "size_bytes made_at=allocated_at freed_at location",
    measurements.GpuSample: """
        time_s utilisation_pct=utilization_pct sm_clock_mhz power_w temperature_c memory_used_bytes throttled
    """,
    measurements.TensorSpec: "shape dtype",
    outcome.Outcome: "verdict blame reason location traceback out_of_memory",
    outcome.Probe: "name status detail max_error",
    pair.Pair: """
        name file reference kernel row setup problem task cell unchecked_wrapper payload helpers libraries
        import_folders=import_directories baseline
    """,
    pair.Program: "source entry kind",
    pair.Source: "path text",
    pair.Problem: "text side is_question=needs_setup",
    pair.GpuModeTask: "arguments modules",
    pair.DatasetCell: "index column reference_column",
    pair.Location: "path line",
    ExecutionHost: "python host ray",
    roofline.Work: """
        read_bytes written_bytes matrix_operations other_operations uncounted=uncounted_operators
    """,
    roofline.Ceilings: "streaming operations_per_us",
    roofline.StreamingTimes: "sizes_bytes write_us copy_us read_us",
    Settings: """
        device target timeout_s seed timing inspect replay backward tune is_watched place=execution_host
    """,
    TimingOptions: "compile max_autotune cuda_graph budget_s sustain_s is_brisk=uses_short_budget",
    Setup: """
        entry kernel_entry inputs init weights dtype autocast rtol atol domain resize train eval inplace
    """,
    timing.Timing: "sides precision gpu_timer",
    timing.SideTiming: "side gpu warm call warm_copies_us timeline compile_us first_call_us sustained",
    timing.Series: "times_us calls_per_sample throttled",
    timing.Span: "name start_us duration_us stream is_copy",
    timing.SustainedRun: "duration_s call_us power_w sm_clock_mhz temperature_c throttled",
    timing.Precision: "tf32_matmul tf32_cudnn fp16_reductions bf16_reductions",
    tuning.TuneOptions: "kernel choices fatal=fatal_configs",
    tuning.Tuning: """
        kernel current=current_config fixed=fixed_parameter_notes planned=planned_count winner
        why_no_winner=no_winner_reason
    """,
    tuning.BestConfig: "config edits before after",
    tuning.SourceEdit: "before after",
    tuning.Attempt: """
        config fate=status why=reason threads_per_block registers_per_thread shared_bytes
        local_bytes_per_thread gpu_time_us calls
    """,
    ResultSummary: """
        verdict cause gpu_speedup call_speedup is_faster reference_us kernel_us is_a_row=is_dataset_row
        kernel_call_us checked_on module=reference_digest has_imports
    """,
    Origin: "paths reference setup columns",
    JobRecord: "name file row reference_file setup stamps=file_stamps origin=origin_index pair",
    SavedOptions: "setups columns places=recent_hosts",
}


class SchemaError(Exception):
    """`STORED_KEYS` does not match a dataclass. This is a bug in kernelpair, not in the stored data."""


def get_stored_keys(cls: type) -> dict[str, str]:
    """Return the JSON key of each attribute of the dataclass `cls`."""
    entries = (entry.partition("=") for entry in STORED_KEYS.get(cls, "").split())
    keys = {attribute or key: key for key, _, attribute in entries}
    if mismatched := keys.keys() ^ {each.name for each in fields(cls)}:
        raise SchemaError(f"STORED_KEYS and {cls.__name__} differ in the attributes {sorted(mismatched)}")
    return keys


def _create_converter(*, omits_defaults: bool, locates_errors: bool = True) -> JsonConverter:
    converter = make_converter(detailed_validation=locates_errors)

    def get_overrides(cls: type) -> dict[str, Any]:
        return {attribute: override(rename=key) for attribute, key in get_stored_keys(cls).items()}

    def create_decoder(cls: type) -> Callable[..., Any]:
        return make_dict_structure_fn(cls, converter, **get_overrides(cls))

    def create_encoder(cls: type) -> Callable[..., Any]:
        return make_dict_unstructure_fn(cls, converter, omits_defaults, **get_overrides(cls))

    converter.register_structure_hook_factory(is_dataclass, create_decoder)
    converter.register_unstructure_hook_factory(is_dataclass, create_encoder)
    return converter


full_codec = _create_converter(omits_defaults=False)
"""This codec also writes default values, so that a record keeps its meaning if a default changes."""
compact_codec = _create_converter(omits_defaults=True)
fast_decoder = _create_converter(omits_defaults=False, locates_errors=False)
"""Decodes the history, which only kernelpair writes. It skips validating numbers, the bulk of a result."""
fast_decoder.register_structure_hook_func(
    lambda annotation: annotation in (tuple[int, ...], tuple[float, ...]), lambda numbers, _: tuple(numbers)
)
fast_decoder.register_structure_hook_func(
    lambda annotation: annotation in (int | None, float | None), lambda number, _: number
)
