"""Controllers that connect the widgets to a `Session`. None of them refers to the `MainWindow`."""
