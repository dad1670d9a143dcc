"""Prints the rejection rates and the missed mutants, and checks the targets."""

from collections import Counter

from mutators import KINDS
from subjects import COMPILE_ERROR, CRASHED, DIFFERS, DTYPES, SOUND
from targets import check_target

MIN_MUTANT_COUNT = 500
MIN_REJECTION_RATE = 0.99
ACCEPTING_VERDICTS = ("correct", "unverified")
EVALUATORS = {"kernelpair": "checker", "KernelBench": "peer"}  # each one's prefix in the fields of Subject


def get_verdict(subject, evaluator):
    return getattr(subject, f"{EVALUATORS[evaluator]}_verdict")


def format_counts(values):
    return ", ".join(f"{count} {value}" for value, count in Counter(values).most_common())


def format_rejection_rate(mutants, evaluator):
    verdicts = [verdict for mutant in mutants if (verdict := get_verdict(mutant, evaluator))]
    rejected_count = sum(verdict not in ACCEPTING_VERDICTS for verdict in verdicts)
    return f"{rejected_count} of {len(verdicts)} ({rejected_count / len(verdicts):.1%})" if verdicts else "-"


def print_table(mutants):
    groups = {dtype: [mutant for mutant in mutants if mutant.dtype == dtype] for dtype in DTYPES}
    groups |= {kind: [mutant for mutant in mutants if mutant.kind == kind] for kind in KINDS}
    row_format = "{:<16}{:>8}{:>15}{:>9}{:>8}{:>22}{:>22}"
    headings = [f"{evaluator} rejects" for evaluator in EVALUATORS]
    print(row_format.format("", "mutants", COMPILE_ERROR, CRASHED, "differ", *headings))
    for name, group in (groups | {"all": mutants}).items():
        labels = Counter(mutant.label for mutant in group)
        counts = [labels[label] for label in (COMPILE_ERROR, CRASHED, DIFFERS)]
        rates = [format_rejection_rate(group, evaluator) for evaluator in EVALUATORS]
        print(row_format.format(name, len(group), *counts, *rates))


def print_evaluator_summary(pairs, mutants, evaluator):
    """Also give the rate without the mutants of rejected sound pairs, whose rejection shows no detection."""
    accepted_names = {pair.name for pair in pairs if get_verdict(pair, evaluator) == "correct"}
    print(f"\n{evaluator} gives `correct` to {len(accepted_names)} of {len(pairs)} sound pairs.")
    for pair in pairs:
        if pair.name not in accepted_names:
            reason = getattr(pair, f"{EVALUATORS[evaluator]}_reason")
            print(f"  {pair.name}: {get_verdict(pair, evaluator)}. {reason}")
    restricted = [mutant for mutant in mutants if mutant.base_name in accepted_names]
    print(f"Mutants of the accepted pairs that it rejects: {format_rejection_rate(restricted, evaluator)}")
    print(f"Verdicts of all mutants: {format_counts(get_verdict(mutant, evaluator) for mutant in mutants)}")


def print_report(pairs, mutants):
    differing = [mutant for mutant in mutants if mutant.label == DIFFERS]
    missed = [mutant for mutant in differing if mutant.checker_verdict in ACCEPTING_VERDICTS]
    for mutant in missed:
        print(f"Missed {mutant.name} ({mutant.kind}): {mutant.checker_verdict}")
        print(f"  {mutant.diff}\n  {mutant.evidence}")
    print()
    print_table(mutants)
    for evaluator in EVALUATORS:
        if any(get_verdict(pair, evaluator) for pair in pairs):
            print_evaluator_summary(pairs, differing, evaluator)

    print()
    for pair in pairs:
        if pair.label != SOUND:
            print(f"The oracle failed on {pair.name}: {pair.evidence}{check_target(False, pair.name)}")
    flag = check_target(len(differing) >= MIN_MUTANT_COUNT, "mutant count")
    print(f"Mutants that differ: {len(differing)}, target {MIN_MUTANT_COUNT}{flag}")
    if any(pair.checker_verdict for pair in pairs):
        correct_count = sum(pair.checker_verdict == "correct" for pair in pairs)
        flag = check_target(correct_count == len(pairs), "sound pairs")
        print(f"Sound pairs that are correct: {correct_count}, target {len(pairs)}{flag}")
        flag = check_target(
            len(differing) - len(missed) >= MIN_REJECTION_RATE * len(differing), "rejection rate"
        )
        rate = format_rejection_rate(differing, "kernelpair")
        print(f"Rejected: {rate}, target {MIN_REJECTION_RATE:.0%}{flag}")
