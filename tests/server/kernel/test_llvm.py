"""Libraries last as long as they are held, and LLVM still works in a forked child."""

import ctypes
import gc
import os
import signal
import threading

from llvmlite import binding

from oris.server.kernel import llvm


def library_giving(number):
    text = f"define i64 @f() nounwind {{\nret i64 {number}\n}}"
    return llvm.Library(llvm.compile_module(text), {}, ["f"])


def call(library):
    return ctypes.CFUNCTYPE(ctypes.c_int64)(library.addresses["f"])()


def linker_count():
    gc.collect()
    return sum(type(each) is binding.LLJIT for each in gc.get_objects())


def test_a_library_outlasts_those_around_it_whose_linkers_are_freed():
    kept, before = library_giving(-1), linker_count()
    assert [call(library_giving(each)) for each in range(200)] == [*range(200)]
    assert linker_count() <= before + 1
    assert call(kept) == -1


def test_a_child_that_is_forked_while_a_thread_compiles_can_compile():
    is_inside, is_forking = threading.Event(), threading.Event()
    os.register_at_fork(before=is_forking.set)  # The latest such hook runs first.

    def hold_llvm():
        with binding.ffi.lib._lock:
            is_inside.set()
            is_forking.wait()

    (thread := threading.Thread(target=hold_llvm)).start()
    is_inside.wait()
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        os._exit(call(library_giving(7)))
    thread.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
