//! A CUDA driver binding for programs that must not allocate, must not crash, and must start on
//! machines without CUDA.

#![no_std]
#![warn(missing_docs, missing_debug_implementations)]

// Each group uses only itself and the groups above it.

pub mod sys;

mod counted;
mod error;
pub mod image;
mod os;
mod poll;
mod repr;
mod text;

mod context;
mod device;
mod loader;

mod args;

mod kernel;
mod memory;
mod module;

mod event;
mod stream;

mod graph;
mod replay;

pub mod green;
pub mod ipc;
pub mod link;
pub mod notify;
pub mod peer;
pub mod pitched;
pub mod placement;
pub mod pool;
pub mod tensor_map;
pub mod virtual_memory;

pub use args::{
    ArgFor, Arguments, KernelArg, KernelArgs, KernelParameters, Padded, ParamPtrs, Parameter,
    PushKernelArg, Signature, Untyped,
};
pub use context::{Context, ContextGuard, Contexted};
pub use device::{Capability, ComputeCapability, Device, Label, Uuid};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventFlags};
pub use graph::{Capture, Graph, GraphExec};
pub use kernel::{
    Dim3, Kernel, KernelHandle, KernelParam, LaunchConfig, Launchable, LibraryKernelHandle,
    ModuleKernelHandle, Priority, TypedKernel,
};
pub use loader::{Driver, LoadError, Verdict};
pub use memory::{
    DeviceCell, DeviceMemory, DeviceView, DeviceViewMut, ExternalHandle, ExternalMemory,
    ExternalMemoryFlags, ManagedMemory, MappedBuffer, PinnedMemory, Readable, Writable,
};
pub use module::{JitOptions, Library, Module, Optimization};
pub use replay::{Replay, ReplayStats, Step};
pub use repr::{DevicePtr, DeviceRepr};
pub use stream::{Scope, StableBuffers, Stager, Stream, StreamFlags, Transfer, TransferError};
#[doc(no_inline)]
pub use sys::{CUresult, cudaFuncAttributes};

/// What the macros expand to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::args::declared_as;
    pub use crate::repr::zeroed;
}
