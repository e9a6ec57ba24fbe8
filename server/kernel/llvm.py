"""This module is all that oris asks of LLVM: to turn IR into an object file, and to link that."""

import itertools
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding

_library_numbers = itertools.count()


@cache
def target_name() -> str:
    """Returns a name for all that machine code depends on, besides its IR."""
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return " ".join([llvmlite.__version__, binding.get_process_triple(), *processor])


@cache
def _machine() -> Any:
    """Returns the code generator for this processor.

    No instruction has a fast-math flag, so LLVM neither reorders nor fuses operations on floats,
    and every processor gives the same bits.
    """
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=2,
        reloc="pic",
        codemodel="small",
    )


@cache
def _linker() -> Any:
    return binding.create_lljit_compiler(_machine(), use_jit_link=True)


def compile_module(text: str) -> bytes:
    """Optimises a module of IR, and returns its object file."""
    machine = _machine()
    with binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # LLVM may abort the process on IR that is not valid.
        with binding.create_pipeline_tuning_options(speed_level=2) as options:
            options.loop_unrolling = options.loop_interleaving = False
            with binding.create_pass_builder(machine, options) as builder:
                with builder.getModulePassManager() as passes:
                    passes.run(module, builder)
        return bytes(machine.emit_object(module))


class Library:
    """A library is an object file that is linked into the process, until this object is dropped."""

    def __init__(self, image: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> None:
        builder = binding.JITLibraryBuilder().add_object_img(image).add_current_process()
        for name, address in imports.items():
            builder.import_symbol(name, address)
        names = list(exports)
        for name in names:
            builder.export_symbol(name)
        self._tracker = builder.link(_linker(), f"library{next(_library_numbers)}")
        self.addresses: dict[str, int] = {name: self._tracker[name] for name in names}
