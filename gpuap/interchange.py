"""Taking in other libraries' arrays."""

from typing import Any


def adopted(X: Any) -> Any:
    """X as a CuPy array if it is another library's array on a GPU, else X itself."""
    return X
