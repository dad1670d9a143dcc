"""One module for each check. `evaluator.pipeline` lists them in the order in which they run."""
