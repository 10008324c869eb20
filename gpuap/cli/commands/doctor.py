"""`gpuap doctor`."""

from argparse import Namespace


def run(options: Namespace) -> int:
    from gpuap import doctor

    return doctor.run()
