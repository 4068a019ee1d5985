"""Compiles a Triton kernel ahead of time, with no GPU. Writes PREFIX.ptx and PREFIX.cubin."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def scale(data, factor, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(data + i, tl.load(data + i, mask=i < n) * factor, mask=i < n)


signature = {"data": "*fp32", "factor": "fp32", "n": "i32", "BLOCK": "constexpr"}
source = triton.compiler.ASTSource(scale, signature, constexprs={"BLOCK": 128})
kernel = triton.compile(source, target=GPUTarget("cuda", 90, 32))
Path(sys.argv[1] + ".ptx").write_text(kernel.asm["ptx"])
Path(sys.argv[1] + ".cubin").write_bytes(kernel.asm["cubin"])
