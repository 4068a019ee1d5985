"""Scales PyTorch tensors in place with a Rust library that borrows PyTorch's context and stream.

    cargo build --release --manifest-path examples/pytorch/Cargo.toml
    python3 examples/pytorch/scale.py examples/pytorch/target/release/libtorch_scale.so
"""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_float, c_size_t, c_void_p


def raise_message(message, function, _arguments):
    if message is not None:
        raise RuntimeError(f"{function.__name__}: {message.decode()}")


def open_library(path):
    library = ctypes.CDLL(os.path.abspath(path))
    for function, parameters in [
        (library.scaler_new, [ctypes.POINTER(c_void_p)]),
        (library.scaler_scale, [c_void_p, c_void_p, c_void_p, c_size_t, c_float]),
        (library.scaler_free, [c_void_p]),
    ]:
        function.argtypes, function.restype, function.errcheck = parameters, c_char_p, raise_message
    return library


def current_context():
    context = c_void_p()
    ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(byref(context))
    return context.value


def check(condition, claim):
    if not condition:
        sys.exit(f"wrong: it is not so that {claim}")


def run(torch, library):
    # Whole numbers below 2**24, so that every result is exact.
    original = torch.arange(1_000_003, dtype=torch.float32)
    tensor, bystander = original.cuda(), original.cuda()
    torch.cuda.synchronize()
    context = current_context()
    check(context is not None, "PyTorch has made its context current")

    scaler = c_void_p()
    library.scaler_new(byref(scaler))

    def scale(tensor, factor):
        assert tensor.is_cuda and tensor.is_contiguous() and tensor.dtype == torch.float32
        stream = torch.cuda.current_stream().cuda_stream
        library.scaler_scale(scaler, stream, tensor.data_ptr(), tensor.numel(), factor)

    scale(tensor, 2.0)
    expected = original * 2
    check(torch.equal(tensor.cpu(), expected), "the default stream scales the tensor")

    # Nothing waits between these three, so only a shared stream keeps them in order.
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        tensor.add_(1)
        scale(tensor[1:-1], 4.0)
        tensor.add_(3)
    side.synchronize()
    expected += 1
    expected[1:-1] *= 4
    expected += 3
    check(torch.equal(tensor.cpu(), expected), "a side stream scales a slice, in order")
    check(current_context() == context, "the context is still current")

    library.scaler_free(scaler)
    check(current_context() == context, "the context outlives the scaler")
    check(torch.equal(bystander.cpu(), original), "the other tensor is untouched")
    with torch.cuda.stream(side):
        total = (tensor + bystander).cpu()
    check(torch.equal(total, expected + original), "PyTorch and its stream still work")
    print(f"scaled {tensor.numel()} elements on two of PyTorch's streams; PyTorch is intact")


def main():
    if len(sys.argv) != 2:
        print(f"usage: {sys.argv[0]} LIBRARY", file=sys.stderr)
        sys.exit(2)
    try:
        import torch
    except ImportError as error:
        return print(f"no PyTorch: {error}")
    if not torch.cuda.is_available():
        return print("no usable GPU: PyTorch sees none")
    run(torch, open_library(sys.argv[1]))


if __name__ == "__main__":
    main()
