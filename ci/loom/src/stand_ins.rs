//! The least that the checked files need of the rest of the library.

pub mod base {
    pub mod error {
        pub type Result<T> = std::result::Result<T, std::fmt::Error>;

        macro_rules! error {
            ($($words:tt)*) => {
                Default::default()
            };
        }
        pub(crate) use error;
    }

    pub mod poll {
        pub fn spin<T>(
            _: std::time::Duration,
            _: usize,
            look: impl Fn() -> Option<T>,
        ) -> Option<T> {
            look()
        }
    }

    pub mod repr {
        /// # Safety
        ///
        /// Any bytes are a value, and it has no padding.
        pub unsafe trait DeviceRepr: Copy {}

        // SAFETY: they are bytes.
        unsafe impl<const N: usize> DeviceRepr for [u8; N] {}

        pub fn copy_elements(to: &mut [u8], from: &[u8]) {
            to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
        }

        pub fn zeroed<T: DeviceRepr>() -> T {
            // SAFETY: any bytes are a value.
            unsafe { std::mem::zeroed() }
        }

        pub fn bytes_of<T: DeviceRepr>(values: &[T]) -> &[u8] {
            // SAFETY: there is no padding.
            unsafe { values.align_to().1 }
        }

        pub fn bytes_of_mut<T: DeviceRepr>(values: &mut [T]) -> &mut [u8] {
            // SAFETY: there is no padding, and any bytes are a value.
            unsafe { values.align_to_mut().1 }
        }
    }

    pub mod text {
        pub struct Lines<'a>(pub &'a [u8]);

        impl std::fmt::Display for Lines<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&String::from_utf8_lossy(self.0))
            }
        }
    }
}

pub mod driver {
    pub mod context {
        pub struct Context;

        pub trait Contexted {
            fn get_context(&self) -> Context;
        }
    }
}

pub mod memory {
    use std::marker::PhantomData;
    use std::sync::atomic::AtomicU64;

    use super::base::error::Result;
    use super::driver::context::Context;

    pub struct DeviceCell<'a, T>(PhantomData<&'a T>);

    impl<T> DeviceCell<'_, T> {
        pub fn over(_: PhantomData<T>) -> Self {
            Self(PhantomData)
        }
    }

    /// All have the same words, so one mailbox can stand for the kernel's side of another.
    pub struct PinnedMemory<T>(PhantomData<T>);

    impl<T> PinnedMemory<T> {
        pub fn zeroed(_: &Context, _: usize) -> Result<Self> {
            Ok(Self(PhantomData))
        }

        pub fn host_start(&self) -> *const AtomicU64 {
            static WORDS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];
            WORDS.as_ptr()
        }

        pub fn device_region(&self) -> PhantomData<T> {
            self.0
        }

        pub fn get_context(&self) -> Context {
            Context
        }
    }
}
