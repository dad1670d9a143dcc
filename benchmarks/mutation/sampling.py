"""Chooses mutants so that each stratum (a kind in a dtype) has the same number that the oracle counts."""

import itertools
import math
import random
from collections import defaultdict

from mutators import KINDS, generate_mutants
from subjects import DIFFERS, DTYPES


def get_stratum(mutant):
    return mutant.kind, mutant.dtype


def get_stratum_quota(count):
    return math.ceil(count / (len(KINDS) * len(DTYPES)))


def interleave_lists(lists):
    return [item for group in itertools.zip_longest(*lists) for item in group if item is not None]


def shuffle_mutants(pairs, seed):
    """Return all mutants in a seeded order that alternates between strata, and between pairs in a stratum."""
    generator, strata = random.Random(seed), defaultdict(lambda: defaultdict(list))
    for pair in pairs:
        for mutant in generate_mutants(pair, generator):
            strata[get_stratum(mutant)][pair.name].append(mutant)

    def shuffle_list(items):
        return generator.sample(items, len(items))

    return interleave_lists(
        interleave_lists(shuffle_list([shuffle_list(mutants) for mutants in by_pair.values()]))
        for by_pair in strata.values()
    )


def iterate_until_quota(mutants, count):
    """Yield each mutant whose stratum has fewer differing mutants than its share of `count`.

    Labels are read lazily, so the consumer may assign them while it iterates.
    """
    quota, yielded, full_strata = get_stratum_quota(count), defaultdict(list), set()
    for mutant in mutants:
        stratum = get_stratum(mutant)
        if stratum in full_strata or sum(earlier.label == DIFFERS for earlier in yielded[stratum]) >= quota:
            full_strata.add(stratum)
        else:
            yielded[stratum].append(mutant)
            yield mutant
