// Written by triton_matmul.py from Triton's metadata.
const TILE: u32 = 128;
const THREADS: u32 = 256;
const SHARED_BYTES: usize = 65536;
