"""Reading a result."""


class Reports:
    """The methods of a fitted model that describe its result."""
