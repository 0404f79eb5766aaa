"""The kernels of one source, and the choice among overloads and template instances for a call."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cudadbg._artifacts import KernelLibrary
from cudadbg._build.kernels import build_kernels, template_names
from cudadbg._build.source import is_header
from cudadbg._errors import UsageError
from cudadbg._frontend.launching import templates
from cudadbg._frontend.launching.signature import Binding, Signature
from cudadbg._frontend.project import Project, keep_variables
from cudadbg._frontend.target import choose_target
from cudadbg._frontend.transcript import print_output
from cudadbg._options import Options
from cudadbg._ptx.model import Module, PtxError
from cudadbg._ptx.parse import parse


class Library:
    def __init__(self, project: Project, options: Options) -> None:
        self.options = options
        self.sources = [project.sources[0], *filter(is_header, project.sources[1:])]
        self._include_dirs = project.include_dirs
        self.card, target_notes = choose_target(options)
        built, module = self._build()
        self.notes = [*target_notes, *built.notes, *built.module.notes]
        self.shown_notes = set(self.notes)  # so that a launch in a loop does not repeat them
        self.signatures: dict[str, list[Signature]] = {}  # by name, without template arguments
        for signature in _signatures(built, module):
            self.signatures.setdefault(_template_name(signature.info.name), []).append(signature)
        uninstantiated = [_template_name(name) for source in self.sources for name in template_names(source)]
        for name in uninstantiated:
            self.signatures.setdefault(name, [])
        if not self.signatures:
            raise UsageError(f"{self.sources[0].name} has neither a main() nor a __global__ kernel.")
        self.templates = {
            name: templates.declarations(name, [source.text for source in self.sources])
            for name, signatures in self.signatures.items()
            if name in uninstantiated or any(map(_is_instance, signatures))
        }
        self._instances = {
            _squeezed(signature.info.name): signature
            for signatures in self.signatures.values()
            for signature in filter(_is_instance, signatures)
        }

    @property
    def is_debuggable(self) -> bool:
        return self.options.debug and self.card.backend == "cpu" and not self.options.sanitize

    def instance(self, name: str, arguments: Sequence[str]) -> Signature:
        expression = f"{name}<{', '.join(arguments)}>"
        if _squeezed(expression) not in self._instances:
            built, module = self._build(expression)
            found = [signature for signature in _signatures(built, module) if signature.info.name == expression]
            self._instances[_squeezed(expression)] = found[0]
            if module and any(
                v.space == "global" and not v.name.startswith(("$", "_")) for v in module.variables.values()
            ):
                print_output(
                    "stderr",
                    f"cudadbg: {expression} was compiled apart, so it has its own __device__ variables. "
                    "To share them, instantiate it in the source.\n",
                )
        return self._instances[_squeezed(expression)]

    def compiled(self) -> list[Signature]:
        return [*(each for found in self.signatures.values() for each in found), *self._instances.values()]

    def resolve(self, name: str, values: Sequence[object]) -> tuple[Signature, Binding]:
        candidates = self.signatures[name]
        if name in self.templates:
            deduced = [
                self.instance(name, arguments)
                for template, parameters in self.templates[name]
                if (len(parameters) == len(values) or len(self.templates[name]) == 1)
                and (arguments := templates.deduce(template, parameters, values)) is not None
            ]
            if deduced:
                candidates = [*(signature for signature in candidates if not _is_instance(signature)), *deduced]
            elif not candidates:
                wanted = "; ".join(f"<{', '.join(template)}>" for template, _ in self.templates[name])
                raise UsageError(
                    f"The template arguments of {name}{wanted} do not follow from this call. "
                    f'Give them first, as C++ text: {name}["float, 256"][grid, block](...).'
                )
        if len(candidates) == 1:
            return candidates[0], candidates[0].bind(values)
        return _best(name, candidates, values)

    def _build(self, *instantiate: str) -> tuple[KernelLibrary, Module | None]:
        source, *headers = self.sources
        built = build_kernels(
            source, self.options, self.card, headers=headers, include_dirs=self._include_dirs, instantiate=instantiate
        )
        keep_variables(built.module, self.options, self.card)
        try:
            return built, parse(built.module.plain_ptx)
        except PtxError:
            return built, None


def _signatures(built: KernelLibrary, module: Module | None) -> list[Signature]:
    kernels = built.module.kernels.items()
    return [Signature(built, info, module.functions[symbol].params if module else None) for symbol, info in kernels]


def _best(name: str, candidates: Sequence[Signature], values: Sequence[object]) -> tuple[Signature, Binding]:
    fitting, refusals = [], []
    for signature in candidates:
        if isinstance(binding := signature.try_to_bind(values), Binding):
            fitting.append(((binding.conversions, _is_instance(signature)), signature, binding))
        else:
            refusals.append(binding)
    if not fitting:
        raise UsageError("\n  ".join([f"No version of {name} takes these arguments:", *(each() for each in refusals)]))
    best = min(rank for rank, _, _ in fitting)
    winners = [(signature, binding) for rank, signature, binding in fitting if rank == best]
    if len(winners) > 1:
        raise UsageError(
            "\n".join(
                [
                    f"These arguments fit several versions of {name}:",
                    *(f"  {signature}" for signature, _ in winners),
                    f'Pass NumPy scalars, such as np.float32(2), or template arguments: {name}["..."][grid, block].',
                ]
            )
        )
    return winners[0]


def _is_instance(signature: Signature) -> bool:
    return signature.info.name.endswith(">")


def _template_name(name: str) -> str:
    return name.partition("<")[0]


def _squeezed(expression: str) -> str:
    return re.sub(r"\s", "", expression)
