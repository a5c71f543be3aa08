"""Numba's compiler, less the work that these loops do not need. Nobody else's code goes through it.

This is the only module that relies on Numba's internals. It shortens the first call and does
nothing else, so `decorators` leaves it out for a release of Numba that it was not tested with.
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any

from numba import types
from numba.core import codegen, compiler, registry, typed_passes, untyped_passes

# These serve closures, overloads that ask for inlining, and fusing whole-array expressions.
_IDLE_PASSES = (
    untyped_passes.InlineClosureLikes,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class _UncountedLibrary(codegen.JITCodeLibrary):
    """With no reference counts to prune in between, one round of optimisation does."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(codegen.JITCodeLibrary):
    """Each caller links its own copy of a helper, and vectorises and emits that."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._shared_module = self._get_module_for_linking().clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM emits no code for these.
        super()._finalize_final_module()


_resolve = types.BaseFunction.get_call_type
_signatures: dict[Any, Any] = {}


def _resolve_once(function: Any, context: Any, args: Any, keywords: Any) -> Any:
    """Numba tries dozens of templates for each operator, again in every round of inference."""
    key = function, tuple(args), tuple(dict(keywords).items())
    if key in _signatures:
        return _signatures[key]
    signature = _resolve(function, context, args, keywords)
    if function.get_impl_key(signature) is function.typing_key:  # An overload depends on options.
        _signatures[key] = signature
    return signature


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Numba holds its global lock meanwhile, so no other thread compiles."""
    resolve, was_collecting = types.BaseFunction.get_call_type, gc.isenabled()
    types.BaseFunction.get_call_type = _resolve_once
    gc.disable()  # Compiling makes millions of objects, and each full collection walks them all.
    try:
        yield
    finally:
        types.BaseFunction.get_call_type = resolve
        if was_collecting:
            gc.enable()


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        state = self.state
        if not state.flags.nrt:
            kind = _HelperLibrary if state.flags.no_cpython_wrapper else _UncountedLibrary
            state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        # The size of each variable is asked for debugging, and found by parsing a module.
        sizes = functools.cache(state.targetctx.get_abi_sizeof)
        state.targetctx = state.targetctx.subtarget(get_abi_sizeof=sizes)
        # Legalising marks where each variable dies, which only reference counting needs.
        idle = _IDLE_PASSES + (() if state.flags.nrt else (typed_passes.IRLegalization,))
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        manager.passes = [entry for entry in manager.passes if entry[0] not in idle]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        with _compiling():
            return super().compile_extra(function)


class _HelperDispatcher(registry.CPUDispatcher):
    """Compiles once for a type, not for each literal: a counter that starts at 0 is one."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = {name: types.unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template([types.unliteral(kind) for kind in args], plain)


def njit(function: Callable[..., Any], **options: Any) -> Any:
    """As `numba.njit`. A function that Python cannot call is a helper."""
    kind = _HelperDispatcher if options.get("no_cpython_wrapper") else registry.CPUDispatcher
    return kind(function, {}, options | {"nopython": True}, Pipeline)
