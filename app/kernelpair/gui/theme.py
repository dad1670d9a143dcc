"""The active colors and icons, so that an implementation or a verdict looks the same everywhere."""

from functools import cache
from typing import NamedTuple, cast

import qtawesome
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from kernelpair.gui.palettes import DARK, LIGHT, ColorPalette
from kernelpair.gui.style_sheet import build_style_sheet
from kernelpair.model.outcome import Verdict
from kernelpair.model.timing import Contender


class Marker(NamedTuple):
    """The shape of a timed variant, so that color is never its only identifier."""

    icon: str
    symbol: str
    """The name of the pyqtgraph symbol."""


MARKERS = {
    Contender.REFERENCE: Marker("square", "s"),
    Contender.KERNEL: Marker("circle", "o"),
    Contender.REFERENCE_TF32: Marker("rhombus", "d"),
    Contender.COMPILE: Marker("triangle", "t1"),
    Contender.MAX_AUTOTUNE: Marker("star", "star"),
    Contender.REFERENCE_GRAPH: Marker("plus-thick", "+"),
    Contender.KERNEL_GRAPH: Marker("hexagon", "h"),
    Contender.BASELINE: Marker("pentagon", "p"),
}
_VERDICT_ICONS = {
    Verdict.CORRECT: "check-circle",
    Verdict.INCORRECT: "close-circle",
    Verdict.SUSPECT: "alert",
    Verdict.UNVERIFIED: "help-circle",
    Verdict.ERROR: "alert-circle",
    Verdict.CRASHED: "flash",
    Verdict.TIMEOUT: "timer-sand-complete",
}


THEMES = {"System": None, "Light": LIGHT, "Dark": DARK}
_active_colors = DARK


def get_colors() -> ColorPalette:
    return _active_colors


def get_theme_colors(theme: str) -> ColorPalette:
    is_light = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Light
    return THEMES.get(theme) or (LIGHT if is_light else DARK)


@cache
def get_icon(name: str, color: str | None = None) -> QIcon:
    colors = get_colors()
    return cast(
        QIcon,
        qtawesome.icon(
            f"mdi6.{name}", color=color or colors.text, color_disabled=with_alpha(colors.muted, 110)
        ),
    )


def get_verdict_icon(verdict: Verdict) -> QIcon:
    return get_icon(_VERDICT_ICONS[verdict], get_colors().get_verdict_color(verdict))


def get_variant_icon(variant: Contender) -> QIcon:
    return get_icon(MARKERS[variant].icon, get_colors().get_variant_color(variant))


def with_alpha(color: str | QColor, alpha: int) -> QColor:
    translucent = QColor(color)
    translucent.setAlpha(alpha)
    return translucent


def apply_theme(application: QApplication, theme: str = "") -> None:
    """Apply `theme` to `application`. Existing charts and icons keep their colors."""
    global _active_colors
    _active_colors = get_theme_colors(theme)
    get_icon.cache_clear()
    colors, role = get_colors(), QPalette.ColorRole
    palette = QPalette(QColor(colors.raised), QColor(colors.window))
    for color, roles in (
        (colors.surface, (role.Base, role.AlternateBase)),
        (colors.text, (role.WindowText, role.Text, role.ButtonText, role.HighlightedText)),
        (colors.muted, (role.PlaceholderText,)),
        (colors.selection, (role.Highlight,)),
        (colors.kernel, (role.Link,)),
    ):
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    if not application.styleSheet():
        application.setStyle("Fusion")
    application.setPalette(palette)
    disabled_color = with_alpha(colors.muted, 120).name(QColor.NameFormat.HexArgb)
    application.setStyleSheet(build_style_sheet(colors, disabled_color, application.font().pointSizeF()))
