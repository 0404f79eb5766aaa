"""Makes a program for one back end out of what `cudadbg nvcc` linked: probes its PTX, and supplies the device code."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from cudadbg._artifacts import ProbedModule, Program, Recipe
from cudadbg._build import cache, commands
from cudadbg._build.assemble import Probing
from cudadbg._build.describe import describe_kernels
from cudadbg._build.executable import Executable
from cudadbg._build.flags import Flag, read_settings
from cudadbg._build.messages import compile_error
from cudadbg._build.nvcc import Steps
from cudadbg._build.objects import IMAGE_SYMBOL, AsTyped, DeviceCode, plan_again
from cudadbg._build.plan import Plan, Unit, make_plan
from cudadbg._build.runner import Runner, ToolError
from cudadbg._build.toolkit import Toolkit, find_toolkit, require_host_compiler
from cudadbg._card import Card
from cudadbg._errors import SetupError, UnsupportedError
from cudadbg._options import Options

# In place of the device code, the CPU device's runtime is handed the module's number.
_CPU_IMAGE = """\
static const char text{id}[] __attribute__((aligned(8))) = "cudadbg-module:{index}";
const __fatBinC_Wrapper_t {symbol}{id} = {{0x466243b1, 1, (const unsigned long long *)text{id}, 0}};
void __cudaRegisterLinkedBinary{id}(void (*callback)(void **), void *image) {{
    callback(__cudaRegisterFatBinary(image));
}}
"""
_CPU_PROLOGUE = '#include "fatbinary_section.h"\nvoid **__cudaRegisterFatBinary(void *);\n'
# What nvcc would have put in the file's own object. nvlink learns from the id which function the host code calls.
_GPU_IMAGE = """\
#define __NV_MODULE_ID {id}
#include "{fatbin}"
extern const __fatBinC_Wrapper_t {symbol}{id} __attribute__((alias("{wrapper}")));
"""
_MODULE_ID = 'static const char id[] __attribute__((used, section("__nv_module_id"))) = "{id}";\n'


def finish(executable: Executable, options: Options, card: Card) -> Program:
    """Cached."""
    toolkit, probing = find_toolkit(card), Probing.of(options)
    if toolkit.defect:
        raise SetupError(toolkit.defect)
    if other := next((each for each in executable.files if each.toolkit != toolkit.version[0]), None):
        raise SetupError(f"{other.name} was compiled with CUDA {other.toolkit}, not {toolkit.label}. Compile it again.")
    if card.backend == "cpu" and executable.foreign:
        raise UnsupportedError(
            f"The CPU back end cannot run the device code in {', '.join(executable.foreign)}, which nvcc itself "
            "compiled. Compile it with `cudadbg nvcc`."
        )
    digest = hashlib.sha256(msgspec.msgpack.encode(executable)).hexdigest()
    key = cache.make_key("executable", digest, card, probing, toolkit, cache.stamp(toolkit.tool("ptxas")))
    if found := cache.load(key, Program):
        return found
    with Runner(working_dir=executable.folder if os.path.isdir(executable.folder) else "/") as runner:
        try:
            program = _Finish(runner, executable, card, toolkit).build(probing)
        except ToolError as error:
            tree = AsTyped(runner, toolkit, executable.folder)
            for file in executable.files:
                tree.files |= {os.path.realpath(path): source for path, source in file.sources.items()}
            text = re.sub(r"[^\s']*cudadbg_unit(\d+)[\w.]*", lambda it: executable.files[int(it[1])].name, str(error))
            raise compile_error(text, tree, card.backend) from None
    cache.store(key, program, cache.Inputs.of(executable.libraries), [Path(program.path)])
    return program


class _Finish:
    def __init__(self, runner: Runner, executable: Executable, card: Card, toolkit: Toolkit) -> None:
        self._runner, self._executable, self._card, self._toolkit = runner, executable, card, toolkit
        self._on_cpu = card.backend == "cpu"
        self._codes = {index: file.device for index, file in enumerate(executable.files) if file.device}
        self._units: dict[int, Unit] = {}
        self._numbers: dict[int, int] = {}  # of each file's module
        self._modules: list[ProbedModule] = []
        self._notes: list[str] = []

    def build(self, probing: Probing) -> Program:
        together = [index for index, code in self._codes.items() if code.is_relocatable]
        for group in [together] * bool(together) + [[index] for index in self._codes if index not in together]:
            first_site = max((each.first_site + each.site_count for each in self._modules), default=0)
            self._add_modules(group, replace(probing, first_site=first_site))
        output = self._link(self._cpu_images() if self._on_cpu else self._gpu_images(), together)
        notes = list(dict.fromkeys(self._notes))
        return Program(str(cache.keep(output)), self._modules, self._executable.sources, self._toolkit.label, notes)

    def _add_modules(self, group: Sequence[int], probing: Probing) -> None:
        """Of one file, or of all that were compiled with -rdc."""
        plans = [plan_again(self._runner, each, self._codes[each].source.arguments, self._card, self._toolkit) for each in group]
        self._notes += [note for settings, _ in plans for note in settings.notes]
        units = [plan.units[0] for _, plan in plans]
        self._units |= dict(zip(group, units, strict=True))
        settings, plan = plans[0]
        steps = Steps(self._runner, Plan(plan.env, units, link=plan.link), settings, self._card)
        texts = [self._codes[each].ptx for each in group]
        modules = steps.modules_for_cpu(texts, probing) if self._on_cpu else steps.modules_for_gpu(texts, probing)
        if not self._on_cpu:
            for unit, text in zip(units, texts, strict=True):
                unit.ptx_file.write_text(text, encoding="utf-8")
                steps.run([unit.fatbinary])
        files = self._executable.files
        for module, members in zip(modules, [group] if len(modules) == 1 else [[each] for each in group], strict=True):
            # A header may have changed between two files, so the module's own come last.
            ordered = (*files, *(files[each] for each in members))
            module.sources = {path: source for file in ordered for path, source in file.sources.items()}
            preprocessed = tuple(self._codes[each].source for each in members)
            module.recipe = Recipe("program", (), self._card, (), "/", preprocessed=preprocessed)
            describe_kernels(module)
            self._numbers |= dict.fromkeys(members, len(self._modules))
            self._modules.append(module)

    def _cpu_images(self) -> list[Path]:
        images = (
            _CPU_IMAGE.format(symbol=IMAGE_SYMBOL, id=code.source.module_id, index=self._numbers[index])
            for index, code in self._codes.items()
        )
        return [self._compile("images", _CPU_PROLOGUE + "".join(images))]

    def _gpu_images(self) -> list[Path]:
        def image(index: int, code: DeviceCode) -> Path:
            id_, fatbin = code.source.module_id, Path(self._units[index].fatbinary.value("--embedded-fatbin")).name
            wrapper = f"__fatbinwrap{id_}" if code.is_relocatable else "__fatDeviceText"
            text = _GPU_IMAGE.format(id=id_, fatbin=fatbin, symbol=IMAGE_SYMBOL, wrapper=wrapper)
            return self._compile(f"cudadbg_unit{index}", text + _MODULE_ID.format(id=id_) * code.is_relocatable)

        return self._runner.together([partial(image, *each) for each in self._codes.items()])

    def _compile(self, name: str, text: str) -> Path:
        source, output = self._runner.folder / f"{name}.c", self._runner.folder / f"{name}.o"
        source.write_text(text)
        headers = [f"-I{folder}" for folder in self._toolkit.include_dirs]
        self._runner.run([require_host_compiler(), "-x", "c", "-c", "-w", "-fPIC", *headers, source, "-o", output])
        return output

    def _link(self, images: Sequence[Path], together: Sequence[int]) -> Path:
        runner, toolkit, libraries = self._runner, self._toolkit, self._executable.libraries
        code, output = runner.folder / "program.o", runner.folder / ("program.so" if self._on_cpu else "program")
        code.write_bytes(self._executable.code)
        arch = self._codes[together[0]].source.arguments[:1] if together else ()
        settings = read_settings(Options(compiler_args=(*arch, *self._executable.arguments)), self._card, toolkit)
        if together or self._executable.foreign:
            # What the host refers to is not in the objects that have the device code.
            settings.flags.append(Flag("-Xnvlink", "--ignore-host-info"))
        flags = commands.nvcc_flags(settings, toolkit, self._on_cpu, observed=True)
        plan = make_plan(runner, toolkit.tool("nvcc"), flags, [code, *images], output)
        commands.adjust_link(plan.link[-1], toolkit, self._on_cpu)
        plan.link[-1].argv += [word for each in libraries for word in (each, "-Xlinker", f"-rpath={Path(each).parent}")]
        steps = Steps(runner, plan, settings, self._card)
        if not self._on_cpu:
            steps.run(plan.link)
            return output
        try:
            steps.link_for_cpu()
        except ToolError as error:
            if "-fPIC" not in str(error):
                raise
            self._link_without_pic(steps, code)
        return output

    def _link_without_pic(self, steps: Steps, code: Path) -> None:
        """g++ assumes an executable, but this is a library. The loader can mend the offsets in code that is writable."""
        self._runner.run(["objcopy", "--set-section-flags=.text*=alloc,load,contents,code", code])
        try:
            steps.link_for_cpu()
        except ToolError as error:
            if not (found := re.search(r"relocation \w+ against .+?'(?=.*-fPIC)", str(error))):
                raise
            raise UnsupportedError(
                f"The CPU back end cannot load an object that another compiler made ({found[0]}). "
                "Compile it with -fPIC, or with `cudadbg nvcc`."
            ) from None
