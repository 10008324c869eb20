"""Every kind of program compiles for real cards, with NVRTC."""

import re
from pathlib import Path

import numpy as np
import pytest

from gpuap.backends.cuda.launch import elementwise
from gpuap.backends.cuda.program import program_for
from tests.emulator.nvrtc import ARCHITECTURES, compile_kernels

KERNELS = Path(__file__).parents[2] / "kernels"
PROGRAMS = {
    "few features": ("tiles",),
    "few features, curved": ("tiles", float, True, True),
    "many features": ("vectors", np.float32),
    "many features, curved": ("vectors", np.float64, True, True),
    "sparse": ("sparse",),
    "graph": ("graph",),
    "matrix": ("table", np.float32),
}

pytestmark = pytest.mark.usefixtures("real_cupy_installed")


def with_layout_checks(program):
    """The source, asserting that each struct is as large as the launcher makes it."""
    names = re.findall(r"__global__[^;{]*?(\w+)\([^()]*\)\s*{", program.source)
    sizes = {}
    for name in names:
        declared = re.search(rf"__global__[^;{{]*?\b{name}\(([^()]*)\)\s*{{", program.source)[1]
        for text, parameter in zip(declared.split(","), program.signature(name), strict=True):
            if parameter.fields:
                sizes[text.split()[-2]] = parameter.dtype.itemsize
    assert {"Field", "Run", "Terms", "Census"} <= set(sizes)
    checks = (f"static_assert(sizeof({struct}) == {size});" for struct, size in sizes.items())
    return program.source + "".join(checks), set(names)


@pytest.mark.parametrize("kind", PROGRAMS)
def test_no_kernel_spills_registers_or_needs_a_stack(kind):
    source, names = with_layout_checks(program_for(*PROGRAMS[kind]))
    cards = ARCHITECTURES if kind == "few features" else [90]
    for card, usage in compile_kernels(source, cards).items():
        assert set(usage) == names
        assert not {name: use for name, use in usage.items() if use.stack_bytes}, card


def test_the_elementwise_kernel_compiles():
    kernel = elementwise("fixed_point", "weight floor limit unit", "slope base cap")
    bound = ", ".join(f"{'const' * p.is_const} double& {p.name}" for p in kernel.params[:-1])
    source = f'extern "C" __global__ void {kernel.name}({bound}) {{ {kernel.operation}; }}'
    assert set(compile_kernels(source, [75])[75]) == {"fixed_point"}


def test_every_source_is_in_some_program():
    joined = "".join(program_for(*program).source for program in PROGRAMS.values())
    files = {path.relative_to(KERNELS).as_posix() for path in KERNELS.rglob("*.cu*")}
    assert files - set(re.findall(r'#line 1 "(.*)"', joined)) == {"fixed_point.cu"}
