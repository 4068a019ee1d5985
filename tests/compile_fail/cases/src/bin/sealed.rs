//! No other crate can implement a sealed trait, not even with a type of its own as the parameter.

use heapless_cuda::*;

device_repr! {
    #[derive(Clone, Copy)]
    struct Own { a: u32 }
}

struct Other;

impl Arguments<Own> for (u32,) {} //~ E0277
impl Readable<Own> for Other {} //~ E0277
impl Writable<Own> for DeviceView<'_, Own> {} //~ E0277
impl ArgFor<Own> for Other {} //~ E0277
impl KernelArg for Other {} //~ E0277
impl Parameter for Other {} //~ E0277
impl Signature for Other {} //~ E0277
impl Launchable for Other { type Signature = (); } //~ E0277

fn main() {}
