"""Builds instances of the kernel implementation that hold the reference's weights, or perturbed ones."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from kernelpair.evaluator import weights
from kernelpair.evaluator.reference_runner import ReferenceRunner
from kernelpair.evaluator.weight_injection import WeightInjector
from kernelpair.evaluator.weights import Weights
from kernelpair.model.pair import Side
from kernelpair.worker.implementations import supplied
from kernelpair.worker.loaded_pair import BuiltModule, LoadedPair


class KernelBuilder:
    def __init__(self, loaded_pair: LoadedPair, reference: ReferenceRunner, built: BuiltModule) -> None:
        """Match the weights of `built`, the first kernel instance, with those of `reference`."""
        self._loaded_pair, self._reference = loaded_pair, reference
        self.matching = weights.match_weights(reference.built, reference.initial_weights, built)
        self.copies_weights = bool(self.matching.differing_names)
        self.injects_weights = False
        """Whether weights are also replaced during construction, which is slower."""
        self.injector: WeightInjector | None = None
        """The injector of the latest instance that was built with one."""
        if weights_path := loaded_pair.pair.setup.weights:
            reference.set_weights(supplied.load_weights(reference.module, weights_path))
            self.copies_weights, self.injects_weights = True, bool(self.matching.unmatched_names)

    @property
    def assignable_names(self) -> set[str]:
        """The weights that can be set on an instance. The kernel has transformed the other matched ones."""
        return self.matching.name_map.keys() - (
            set() if self.copies_weights else self.matching.differing_names
        )

    @property
    def may_undo_folding(self) -> bool:
        """Whether copying by name may overwrite weights that the kernel's constructor has transformed."""
        return self.copies_weights and not self._loaded_pair.pair.setup.weights

    def find_possible_copy(self) -> str | None:
        """Return the name of a kernel tensor that may hold a weight with values unlike the reference's."""
        is_fully_injected = self.injector and self._reference.weights.keys() <= self.injector.injected_names
        return None if is_fully_injected else next(iter(self.matching.unmatched_names), None)

    def build(self, weight_changes: Weights, version: LoadedPair | None = None) -> torch.nn.Module:
        context = nullcontext()
        if self.injects_weights and (values := self._get_values(weight_changes)):
            self.injector = WeightInjector(self._reference.initial_weights, values)
            context = self.injector.apply()  # type: ignore[assignment]
        kernel = (version or self._loaded_pair).build(Side.KERNEL, context).module
        self.assign_weights(kernel, weight_changes)
        return kernel

    def assign_weights(self, kernel: torch.nn.Module, weight_changes: Weights) -> None:
        values, name_map = self._get_values(weight_changes), self.matching.name_map
        weights.assign_weights(
            kernel, {name_map[name]: values[name] for name in self.assignable_names & values.keys()}
        )

    @contextmanager
    def update_live_reference(self, weight_changes: Weights) -> Iterator[None]:
        """Apply `changes` to a live reference module too, since a kernel function may close over it."""
        module = self._loaded_pair.live_reference if weight_changes else None
        if module is not None:
            weights.assign_weights(module, weight_changes)
        try:
            yield
        finally:
            if module is not None:
                weights.assign_weights(
                    module, {name: self._reference.initial_weights[name] for name in weight_changes}
                )

    def _get_values(self, weight_changes: Weights) -> Weights:
        return {**(self._reference.weights if self.copies_weights else {}), **weight_changes}
