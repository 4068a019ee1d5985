"""A half-precision matrix product in Triton, compiled ahead of time with no GPU.

`ci/build-kernels examples/kernels/triton_matmul.py` rebuilds the PTX, and the constants that a
launch needs.
"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

TILE, DEPTH = 128, 64


@triton.jit
def matmul(c, a, b, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    """One TILE x TILE part of c = a b, for row-major matrices of m x n, m x k and k x n."""
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        across, down = inner[None, :], inner[:, None]
        left = tl.load(a + rows * k + across, mask=(rows < m) & (across < k), other=0.0)
        right = tl.load(b + down * n + columns, mask=(down < k) & (columns < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total.to(tl.float16), mask=(rows < m) & (columns < n))


signature = dict(c="*fp16", a="*fp16", b="*fp16", m="i32", n="i32", k="i32")
# The caller promises that each address and size is a multiple of 16. That lets Triton load ahead,
# through several stages of shared memory.
aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
constants = dict(TILE=TILE, DEPTH=DEPTH)
source = triton.compiler.ASTSource(
    matmul, signature | dict.fromkeys(constants, "constexpr"), constants, aligned
)
# PTX for sm_80 runs on every later GPU, and version 7.8 on every supported driver.
options = dict(num_warps=8, num_stages=3, ptx_version=78)
kernel = triton.compile(source, target=GPUTarget("cuda", 80, 32), options=options)
metadata = kernel.metadata
assert metadata.global_scratch_size == metadata.profile_scratch_size == 0

folder = Path(sys.argv[1])
(folder / "triton_matmul.ptx").write_text(kernel.asm["ptx"])
(folder / "triton_matmul.rs").write_text(
    "// Written by triton_matmul.py from Triton's metadata.\n"
    f"const TILE: u32 = {TILE};\n"
    f"const THREADS: u32 = {metadata.num_warps * metadata.warp_size};\n"
    f"const SHARED_BYTES: usize = {metadata.shared};\n"
)
