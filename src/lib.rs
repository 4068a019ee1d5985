//! A CUDA driver binding for programs that must not allocate, must not crash, and must start on
//! machines without CUDA.

#![no_std]
#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]

pub mod image;
mod loader;
mod os;
pub mod sys;

pub use loader::*;
