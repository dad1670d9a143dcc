"""The style sheet for Qt's built-in widgets."""

from kernelpair.gui.palettes import ColorPalette
from kernelpair.icons import CHEVRON


def build_style_sheet(colors: ColorPalette, disabled_color: str, font_size_pt: float) -> str:
    return f"""
    QLabel[role=muted] {{ color: {colors.muted}; }}
    QLabel[role=heading] {{ font-weight: 600; }}
    QLabel[role=title] {{ font-size: {font_size_pt * 1.6}pt; font-weight: 600; }}
    QLabel[role=hero] {{ font-size: {font_size_pt * 2.3}pt; font-weight: 600; }}
    QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
    QToolTip {{ background: {colors.raised}; color: {colors.text}; border: 1px solid {colors.border};
                padding: 6px; }}
    QFrame[role=card] {{ background: {colors.surface}; border: 1px solid {colors.border};
                         border-radius: 8px; }}
    QFrame[role=plain], QScrollArea {{ background: {colors.surface}; }}
    QFrame[role=banner] {{ background: {colors.raised}; border-radius: 6px; }}
    QLabel[role=change] {{ background: {colors.raised}; padding: 6px 12px; }}
    QFrame[role=drop] {{ background: {colors.surface}; border: 2px dashed {colors.border};
                         border-radius: 14px; }}
    QFrame[role=drop][active=true] {{ background: {colors.selection}; border-color: {colors.kernel}; }}

    QMenuBar {{ background: {colors.surface}; padding: 2px 4px; }}
    QMenuBar::item {{ padding: 4px 8px; border-radius: 4px; }}
    QMenu {{ background: {colors.surface}; border: 1px solid {colors.border}; padding: 4px; }}
    QMenu::item {{ padding: 6px 24px 6px 10px; border-radius: 4px; }}
    QMenu::separator {{ background: {colors.border}; height: 1px; margin: 4px 6px; }}
    QMenuBar::item:selected, QMenu::item:selected {{ background: {colors.selection}; }}
    QToolBar {{ background: {colors.surface}; border: 0; border-bottom: 1px solid {colors.border};
                padding: 4px 8px 8px; spacing: 6px; }}
    QToolBar::separator {{ background: {colors.border}; width: 1px; margin: 6px 4px; }}
    QStatusBar {{ background: {colors.surface}; border-top: 1px solid {colors.border}; }}
    QStatusBar::item {{ border: 0; }}

    QToolButton {{ border: 1px solid transparent; border-radius: 6px; padding: 5px 5px; }}
    QPushButton {{ background: {colors.raised}; border: 1px solid {colors.border}; border-radius: 6px;
                   padding: 7px 16px; }}
    QToolButton:hover, QPushButton:hover {{ background: {colors.selection}; }}
    QToolButton:focus, QPushButton:focus, QLineEdit:focus, QComboBox:focus
        {{ border-color: {colors.kernel}; }}
    QAbstractButton[role=primary], QAbstractButton[role=primary]:hover
        {{ background: {colors.accent}; color: white; font-weight: 600; }}
    QAbstractButton[role=primary]:disabled {{ background: {colors.raised}; color: {disabled_color}; }}
    QPushButton:disabled, QToolButton:disabled, QMenu::item:disabled, QComboBox:disabled,
    QTabBar::tab:disabled {{ color: {disabled_color}; }}
    QPushButton[role=example] {{ background: {colors.surface}; border-radius: 8px; padding: 0; }}
    QPushButton[role=example]:hover {{ border-color: {colors.kernel}; }}
    QLineEdit {{ background: {colors.window}; border: 1px solid {colors.border}; border-radius: 6px;
                 padding: 5px 6px; }}
    QComboBox {{ background: {colors.raised}; border: 1px solid {colors.border}; border-radius: 6px;
                 padding: 4px 10px; }}
    QCheckBox::indicator {{ width: 12px; height: 12px; border: 1px solid {colors.muted};
                            border-radius: 3px; }}
    QCheckBox::indicator:checked {{ background: {colors.accent}; border-color: {colors.kernel}; }}
    QComboBox::drop-down {{ border: 0; width: 24px; }}
    QComboBox::down-arrow {{ image: url("{CHEVRON.as_posix()}"); width: 12px; height: 12px; }}
    QProgressBar {{ background: {colors.raised}; border: 0; border-radius: 3px; max-height: 6px; }}
    QProgressBar::chunk {{ background: {colors.kernel}; border-radius: 3px; }}

    QTabWidget::pane {{ border: 0; border-top: 1px solid {colors.border}; top: -1px; }}
    QTabWidget::tab-bar {{ left: 6px; }}
    QTabBar::tab {{ color: {colors.muted}; padding: 9px 8px; border-bottom: 2px solid transparent; }}
    QTabBar::tab:selected {{ color: {colors.text}; border-bottom-color: {colors.kernel}; }}
    QTabBar[role=segments]::tab {{ padding: 4px 9px; border: 0; border-radius: 5px; }}
    QTabBar[role=segments]::tab:selected {{ background: {colors.selection}; }}
    QFrame[role=header] {{ border-bottom: 1px solid {colors.border}; }}
    QToolButton[role=link] {{ color: {colors.kernel}; padding: 0 4px; }}
    QToolButton#qt_toolbar_ext_button {{ padding: 0; qproperty-icon: url("{CHEVRON.as_posix()}"); }}
    QToolButton:checked {{ background: {colors.selection}; }}
    QToolButton::menu-indicator {{ image: none; }}
    QSplitter[role=lined]::handle {{ background: {colors.border}; }}
    QPlainTextEdit {{ selection-background-color: {colors.accent}; selection-color: white; }}
    QListView, QTableView, QTreeView, QPlainTextEdit
        {{ background: {colors.surface}; border: 0; outline: 0; }}
    QTreeView, QPlainTextEdit, QScrollArea {{ border: 1px solid {colors.surface}; }}
    QTreeView:focus, QPlainTextEdit:focus, QScrollArea:focus {{ border-color: {colors.muted}; }}
    QScrollArea[role=bare] {{ background: {colors.window}; border: 0; }}
    QTabBar::tab:selected:focus {{ background: {colors.selection}; text-decoration: underline; }}
    QCheckBox:focus {{ color: {colors.kernel}; }}
    QAbstractButton[role=primary]:focus {{ border-color: {colors.text}; }}
    QTableView {{ selection-background-color: transparent; }}
    QTreeView::item {{ padding: 4px 6px; border: 0; }}
    QTreeView::item:selected {{ background: {colors.selection}; color: {colors.text}; }}
    QHeaderView::section {{ background: {colors.surface}; color: {colors.muted}; padding: 4px 6px; border: 0;
                            border-bottom: 1px solid {colors.border}; }}
    QSplitter::handle {{ background: transparent; }}
    QScrollBar {{ background: transparent; }}
    QScrollBar:vertical {{ width: 10px; }}
    QScrollBar:horizontal {{ height: 10px; }}
    QScrollBar::handle {{ background: {colors.border}; border-radius: 3px; margin: 2px;
                          min-width: 24px; min-height: 24px; }}
    QScrollBar::handle:vertical {{ min-width: 0; }}
    QScrollBar::handle:horizontal {{ min-height: 0; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page, QAbstractScrollArea::corner {{ background: transparent; }}
    """
