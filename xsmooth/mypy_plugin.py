"""A mypy plugin that gives `.smooth` its type; xarray declares every accessor as Any."""

from typing import Any

_KINDS = (
    "xarray.core.dataarray.DataArray",
    "xarray.core.dataset.Dataset",
    "xarray.core.datatree.DataTree",
)


def plugin(version: str) -> type:
    # Imported here, since xsmooth does not depend on mypy.
    from mypy.nodes import TypeInfo
    from mypy.plugin import AttributeContext, Plugin
    from mypy.types import Instance, Type

    class SmoothPlugin(Plugin):
        def get_attribute_hook(self, fullname: str) -> Any:
            is_accessor = fullname.startswith("xarray.") and fullname.endswith(".smooth")
            return self.accessor_type if is_accessor else None

        def accessor_type(self, context: AttributeContext) -> Type:
            accessor = self.lookup_fully_qualified("xsmooth.accessor.SmoothAccessor")
            if accessor and isinstance(accessor.node, TypeInfo):
                for base in context.type.type.mro if isinstance(context.type, Instance) else ():
                    if base.fullname in _KINDS:
                        return Instance(accessor.node, [Instance(base, [])])
            return context.default_attr_type

    return SmoothPlugin
