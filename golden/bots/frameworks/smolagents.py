"""smolagents."""

from typing import Any

from golden.libraries import Library

LIBRARY = Library(("smolagents.",))


def unwrap_tool(tool: Any) -> Any:
    """Return the method that does the work of a smolagents tool, which `@tool` keeps on a class, or else the tool."""
    is_tool = any(kind.__name__ == "Tool" and LIBRARY.defines(kind) for kind in type(tool).__mro__)
    return tool.forward if is_tool else tool
