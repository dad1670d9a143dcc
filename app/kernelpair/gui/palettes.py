"""The color palettes of the dark and light themes."""

from dataclasses import dataclass

from kernelpair.model.outcome import Verdict
from kernelpair.model.pair import Side
from kernelpair.model.timing import Contender


@dataclass(frozen=True)
class ColorPalette:
    window: str
    surface: str
    raised: str
    border: str
    selection: str
    text: str
    muted: str
    accent: str
    reference: str
    kernel: str
    extra_variants: tuple[str, ...]
    """The colors of the timed variants other than the reference and the kernel, in enum order."""
    success: str
    warning: str
    error: str
    syntax_style: str
    """The name of a Pygments style."""

    def get_side_color(self, side: Side) -> str:
        return self.reference if side is Side.REFERENCE else self.kernel

    def get_variant_color(self, variant: Contender) -> str:
        return (self.reference, self.kernel, *self.extra_variants)[list(Contender).index(variant)]

    def get_verdict_color(self, verdict: Verdict) -> str:
        if verdict is Verdict.CORRECT:
            return self.success
        return self.warning if verdict in (Verdict.SUSPECT, Verdict.UNVERIFIED) else self.error


DARK = ColorPalette(
    window="#0f1218",
    surface="#171b24",
    raised="#202634",
    border="#2a3140",
    selection="#22314d",
    text="#e4e8f0",
    muted="#929cb0",
    accent="#3574e6",
    reference="#f0a458",
    kernel="#5b9dff",
    extra_variants=("#c98a6b", "#b592f5", "#ee86c3", "#cfc06a", "#4fcfd4", "#a9b4c8"),
    success="#46c98b",
    warning="#e6c04f",
    error="#f4737a",
    syntax_style="github-dark",
)
LIGHT = ColorPalette(
    window="#f2f4f8",
    surface="#ffffff",
    raised="#eceff5",
    border="#d9dee8",
    selection="#dfeafd",
    text="#1a2130",
    muted="#5d687d",
    accent="#2563d9",
    reference="#d97b1a",
    kernel="#2f74ea",
    extra_variants=("#9a5b3c", "#8250df", "#c93d8f", "#8c7d12", "#0e8f96", "#66738c"),
    success="#15874f",
    warning="#946a00",
    error="#cf3340",
    syntax_style="friendly",
)
