//! Only plain data with no padding lives in device memory.

use heapless_cuda::*;

device_repr! {
    #[derive(Clone, Copy)]
    struct Dense { a: u32, b: [u16; 2], c: DevicePtr }
}

device_repr! { //~ `Gap` has padding
    #[derive(Clone, Copy)]
    struct Gap { a: u8, b: u32 }
}

device_repr! { //~ `Tail` has padding
    #[derive(Clone, Copy)]
    struct Tail { a: u64, b: u8 }
}

device_repr! { //~ `Overaligned` has padding
    #[derive(Clone, Copy)]
    #[repr(align(16))]
    struct Overaligned { a: u64 }
}

device_repr! {
    #[derive(Clone, Copy)]
    struct Reference { a: &'static u32 } //~ `&'static u32` cannot live in device memory
}

device_repr! {
    #[derive(Clone, Copy)]
    struct NotAnyBits { a: bool } //~ `bool` cannot live in device memory
}

// A field that is compiled out must not stand in for padding.
device_repr! {
    #[derive(Clone, Copy)]
    struct Hidden { a: u16, b: u8, #[cfg(false)] c: u8 } //~ E0560
}

// An attribute can put another type in the struct's place. The proof must be about that type.
#[derive(Clone, Copy)]
struct Generic<T = bool> { a: T }

device_repr! { //~ E0308
    #[cfg(false)]
    struct Generic { a: u8 }
}

#[derive(Clone, Copy)]
union Overlaid { a: u32, nothing: () }

device_repr! { //~ union patterns should have exactly one field //~ `..` cannot be used in union patterns
    #[cfg(false)]
    struct Overlaid { a: u32 }
}

fn buffers(context: &Context) {
    DeviceMemory::<Dense>::new(context, 1);
    PinnedMemory::<char>::zeroed(context, 1); //~ E0599
    PinnedMemory::<&u8>::zeroed(context, 1); //~ E0599
    PinnedMemory::<(u8, u32)>::zeroed(context, 1); //~ E0599
}

fn main() {}
