"""The textbook's iterates without n x n messages: what the `cpu` and `cuda` backends share.

docs/method.md explains the method. This package arranges the points, and owns and grows the
storage, on the host or on a device. `kernels.Kernels` is the part that each backend writes.
"""
