"""Numba's compiler, less the work that these loops do not need. Nobody else's code goes through it.

Left to itself, Numba optimises and emits every helper on its own, again for each constant that it
is called with, and once more inside each caller.
"""

import gc
from typing import Any

from numba import types
from numba.core import codegen, compiler, registry, typed_passes, untyped_passes

# These serve closures, overloads that ask for inlining, and fusing whole-array expressions.
_IDLE_PASSES = (
    untyped_passes.InlineClosureLikes,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class _Library(codegen.JITCodeLibrary):
    """The code of a function that Python calls, which counts references."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:  # Setting up the passes takes longer than many runs.
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _UncountedLibrary(_Library):
    """With no reference counts to prune in between, one round of optimisation does."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_Library):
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


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        state = self.state
        kind = _Library if state.flags.nrt else _UncountedLibrary
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else kind
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        # Legalising marks where each variable dies, which only reference counting needs.
        idle = _IDLE_PASSES + (() if state.flags.nrt else (typed_passes.IRLegalization,))
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        manager.passes = [entry for entry in manager.passes if entry[0] not in idle]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        # Compiling makes millions of objects, and each full collection would walk the whole heap.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class HelperDispatcher(registry.CPUDispatcher):
    """Compiles once for a type, not for each literal: a counter that starts at 0 is one."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = {name: types.unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template([types.unliteral(kind) for kind in args], plain)
