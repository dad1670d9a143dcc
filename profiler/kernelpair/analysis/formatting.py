"""Formats durations, sizes, ratios and counts for display."""


def _format_three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"


def _format_micro_units(value: float, unit: str) -> str:
    prefix, scale = ("", 1e6) if value >= 1e6 else ("m", 1e3) if value >= 1e3 else ("µ", 1)
    return f"{_format_three_digits(value / scale)} {prefix}{unit}"


def format_duration(time_us: float) -> str:
    return _format_micro_units(time_us, "s")


def format_energy(energy_uj: float) -> str:
    return _format_micro_units(energy_uj, "J")


def format_bytes(size_bytes: float) -> str:
    for unit, unit_bytes in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size_bytes >= unit_bytes:
            return f"{_format_three_digits(size_bytes / unit_bytes)} {unit}"
    return f"{size_bytes:.0f} B"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.2g}×" if ratio < 0.1 else f"{_format_three_digits(ratio)}×"


def format_change(ratio: float) -> str:
    """Format `ratio`, a new value divided by an old one, as a signed percentage, or as a factor from 3."""
    percent = 100 * (ratio - 1)
    return format_ratio(ratio) if ratio >= 3 else f"{percent:+.{int(abs(percent) < 9.95)}f}%"


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_large_number(count: float) -> str:
    for word, scale in (("trillion", 1e12), ("billion", 1e9), ("million", 1e6)):
        if count >= scale:
            return f"{_format_three_digits(count / scale)} {word}"
    return f"{count:,.0f}"


def format_rate(per_s: float, unit: str) -> str:
    prefix, scale = ("T", 1e12) if per_s >= 1e12 else ("G", 1e9) if per_s >= 1e9 else ("M", 1e6)
    return f"{_format_three_digits(per_s / scale)} {prefix}{unit}/s"
