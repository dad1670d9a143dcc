"""The paths of the application's icons and its desktop entry."""

from pathlib import Path

LOGO = Path(__file__).with_name("kernelpair.svg")
CHEVRON = Path(__file__).with_name("chevron.svg")
DESKTOP_ENTRY = Path(__file__).with_name("kernelpair.desktop")
