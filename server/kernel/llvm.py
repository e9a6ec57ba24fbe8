"""This module is all that oris asks of LLVM: to turn IR into an object file, and to link that."""

import ctypes
import itertools
import os
import sys
import weakref
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, Final

import llvmlite
from llvmlite import binding

# On Windows, llvmlite has only LLVM's older linker, which may put sections any distance apart.
_IS_WINDOWS: Final = sys.platform == "win32"
_LIBRARIES_PER_LINKER: Final = 64
_library_numbers = itertools.count()


def hold_across_forks(lock: Any) -> None:
    """Makes a fork wait until no thread holds a lock, or the child would find it held for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )


hold_across_forks(binding.ffi.lib._lock._lock)  # A thread holds this while it is inside LLVM.


@cache
def target_name() -> str:
    """Returns a name for all that machine code depends on, besides its IR."""
    return " ".join([llvmlite.__version__, _triple(), binding.get_host_cpu_name(), _features()])


def _triple() -> str:
    """Returns the system's name, with ELF in place of COFF, which LLVM links less well."""
    return str(binding.get_process_triple()) + "-elf" * _IS_WINDOWS


def _features() -> str:
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot list them on every system, and then goes by the name.
        return ""


@cache
def _machine() -> Any:
    """Returns the code generator for this processor.

    No instruction has a fast-math flag, so LLVM neither reorders nor fuses operations on floats,
    and every processor gives the same bits.
    """
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=_features(),
        opt=2,
        reloc="static" if _IS_WINDOWS else "pic",
        codemodel="large" if _IS_WINDOWS else "small",
    )


@lru_cache(maxsize=1)
def _linker(batch: int) -> Any:
    """Returns the linker for a batch of libraries. It keeps some KB of each until it is dropped."""
    return binding.create_lljit_compiler(_machine(), use_jit_link=not _IS_WINDOWS)


@cache
def _process_symbols() -> dict[str, int]:
    """Returns the functions that a search of the process could miss, or find in a wrong library."""
    libraries: dict[ctypes.CDLL, str] = {ctypes.pythonapi: "PyObject_CallOneArg Py_DecRef"}
    if _IS_WINDOWS:
        libraries[ctypes.CDLL("kernel32")] = "VirtualAlloc"
        libraries[ctypes.CDLL("ntdll")] = "__chkstk"  # It probes the stack for a large frame.
        libraries[ctypes.CDLL("ucrtbase")] = "ceil floor fma fmod memcpy memmove memset trunc"
    return {
        name: ctypes.cast(library[name], ctypes.c_void_p).value or 0
        for library, names in libraries.items()
        for name in names.split()
    }


def compile_module(text: str) -> bytes:
    """Optimises a module of IR, and returns its object file."""
    machine = _machine()
    with binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # LLVM may abort the process on IR that is not valid.
        with binding.create_pipeline_tuning_options(speed_level=2) as options:
            options.loop_unrolling = options.loop_interleaving = False
            with binding.create_pass_builder(machine, options) as builder:
                passes = builder.getModulePassManager()
                passes.run(module, builder)
                # llvmlite's own `close` frees nothing here, and would leave some 90 KB behind.
                binding.NewPassManager._dispose(passes)
                passes.detach()
        return bytes(machine.emit_object(module))


class Library:
    """A library is an object file that is linked into the process, until this object is dropped."""

    def __init__(self, image: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> None:
        builder = binding.JITLibraryBuilder().add_object_img(image).add_current_process()
        for name, address in {**_process_symbols(), **imports}.items():
            builder.import_symbol(name, address)
        names = list(exports)
        for name in names:
            builder.export_symbol(name)
        number = next(_library_numbers)
        linker = _linker(number // _LIBRARIES_PER_LINKER)
        tracker = builder.link(linker, f"library{number}")
        self.addresses: dict[str, int] = {name: tracker[name] for name in names}
        weakref.finalize(self, _unlink, tracker, linker).atexit = False


def _unlink(tracker: Any, linker: Any) -> None:
    """Frees a library's code. It takes the linker so that this lasts until then."""
    tracker.close()
