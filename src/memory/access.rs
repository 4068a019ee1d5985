//! What copies, fills and kernels may read, and what they may write.

use crate::repr::DeviceRepr;

pub(crate) mod sealed {
    use crate::memory::Region;

    /// A borrow of memory. It owns nothing, so the memory outlives it for all of its lifetime.
    pub trait Operand<T> {
        fn region(&self) -> Region<'_, T>;
    }

    pub trait Mutable {}
}

/// A borrow of memory that the device may read: a reference to any buffer of `T`, or any view.
/// The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a borrowed device buffer of `{T}`",
    note = "pass `&buffer` or a view; ordinary slices go through `upload` and `download`",
    note = "for a buffer in an `Arc`, a `Box` or a lock's guard, write `&*buffer`"
)]
pub trait Readable<T: DeviceRepr>: sealed::Operand<T> {}

/// A borrow of memory that the device may write: `&mut` any buffer of `T`, a
/// [`DeviceViewMut`](crate::DeviceViewMut) or a [`DeviceCell`](crate::DeviceCell). The trait is
/// sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable device buffer of `{T}`",
    note = "pass `&mut buffer`, a mutable view, or `buffer.as_cell()`",
    note = "for a buffer in a `Box` or a lock's guard, write `&mut *buffer`",
    note = "a copy names its destination first, and its source second"
)]
pub trait Writable<T: DeviceRepr>: Readable<T> + sealed::Mutable {}

/// Makes borrows into operands of copies and arguments of kernels. Each type is generic over `T`,
/// and the buffer that it borrows has a method `own_region`.
macro_rules! operands {
    (read: $($shared:ty),*; write: $($mutable:ty),*) => {
        $($crate::memory::operands!(@read $shared);)*
        $(
            $crate::memory::operands!(@read $mutable);
            impl<T: $crate::DeviceRepr> $crate::memory::sealed::Mutable for $mutable {}
            impl<T: $crate::DeviceRepr> $crate::Writable<T> for $mutable {}
            impl<T: $crate::DeviceRepr> $crate::args::sealed::ArgFor<*mut T> for $mutable {}
        )*
    };
    (@read $borrow:ty) => {
        impl<T: $crate::DeviceRepr> $crate::memory::sealed::Operand<T> for $borrow {
            #[inline(always)]
            fn region(&self) -> $crate::memory::Region<'_, T> {
                self.own_region()
            }
        }

        impl<T: $crate::DeviceRepr> $crate::args::Lower for $borrow {
            type Raw = $crate::sys::CUdeviceptr;

            #[inline(always)]
            fn lower(&self) -> Self::Raw {
                self.own_region().address
            }

            #[inline(always)]
            fn place(&self) -> Option<$crate::context::Place> {
                Some(self.own_region().place())
            }
        }

        impl<T: $crate::DeviceRepr> $crate::Readable<T> for $borrow {}
        impl<T: $crate::DeviceRepr> $crate::args::sealed::ArgFor<*const T> for $borrow {}
    };
}

pub(crate) use operands;
