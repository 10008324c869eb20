"""The solver, written once over the protocol of the backends."""
