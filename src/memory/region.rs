//! A run of elements in the unified address space: what every buffer and view comes down to.

use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use crate::base::error::{Result, error};
use crate::driver::context::{Context, Home, Place};
use crate::sys::CUdeviceptr;

/// The size of `len` elements in bytes. It is an error above `isize::MAX`, the limit for any slice
/// or allocation.
pub(crate) fn byte_size<T>(len: usize) -> Result<usize> {
    let size = size_of::<T>();
    len.checked_mul(size).filter(|&bytes| isize::try_from(bytes).is_ok()).ok_or_else(|| {
        error!(OutOfBounds, "{} elements of {} bytes overflow the address space", len, size)
    })
}

/// `len` elements at `address`, whose size [`byte_size`] has accepted.
pub struct Region<'a, T> {
    pub(crate) address: CUdeviceptr,
    pub(crate) len: usize,
    pub(crate) context: &'a Context,
    pub(crate) home: Home,
    /// Whether the host may be able to reach the memory too.
    on_host: bool,
    elements: PhantomData<T>,
}

impl<T> Clone for Region<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Region<'_, T> {}

impl<'a, T> Region<'a, T> {
    #[inline(always)]
    pub(crate) fn new(context: &'a Context, address: CUdeviceptr, len: usize) -> Self {
        Self { address, len, context, home: Home::ANY, on_host: false, elements: PhantomData }
    }

    /// Marks memory that the host can reach, or of which that is not known.
    #[inline(always)]
    pub(crate) fn on_host(self) -> Self {
        Self { on_host: true, ..self }
    }

    /// # Safety
    ///
    /// The memory and the context are borrowed for `'b`.
    #[inline(always)]
    pub(crate) unsafe fn with_lifetime<'b>(self) -> Region<'b, T> {
        // SAFETY: only the lifetime changes, and the caller guarantees the new one.
        unsafe { core::mem::transmute::<Self, Region<'b, T>>(self) }
    }

    #[inline(always)]
    pub(crate) fn addresses(self) -> core::ops::Range<CUdeviceptr> {
        self.address..self.address.wrapping_add(self.bytes() as u64)
    }

    /// The address and the number of elements.
    #[inline(always)]
    pub(crate) fn extent(self) -> (CUdeviceptr, usize) {
        (self.address, self.len)
    }

    /// The same memory as `len` elements of another type.
    fn retyped<U>(self, len: usize) -> Region<'a, U> {
        let Self { address, context, home, on_host, .. } = self;
        Region { address, len, context, home, on_host, elements: PhantomData }
    }

    /// Like [`new`](Self::new) for an address and a length that nothing has checked yet.
    #[inline]
    pub(crate) fn checked(context: &'a Context, address: CUdeviceptr, len: usize) -> Result<Self> {
        let bytes = byte_size::<T>(len)?;
        if bytes != 0 && (address == 0 || address.checked_add(bytes as u64).is_none()) {
            return Err(error!(
                OutOfBounds,
                "no buffer of {} bytes can lie at address {}", bytes, address
            ));
        }
        if !address.is_multiple_of(align_of::<T>() as u64) {
            return Err(error!(
                InvalidInput,
                "the memory is not aligned to the {} bytes that its elements need",
                align_of::<T>()
            ));
        }
        Ok(Self::new(context, address, len))
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> usize {
        self.len.wrapping_mul(size_of::<T>())
    }

    /// The same memory as bytes. Zeroing those needs no value of `T`, which may be larger than the
    /// stack.
    pub(crate) fn as_bytes(self) -> Region<'a, u8> {
        self.retyped(self.bytes())
    }

    #[inline(always)]
    pub(crate) fn place(self) -> Place {
        // An empty view may start past the end of its allocation, where the driver knows no memory.
        let address = if self.bytes() == 0 { 0 } else { self.address };
        Place { address, context: self.context.as_raw(), home: self.home, host_bytes_written: 0 }
    }

    /// Like [`place`](Self::place), for work that may write the memory.
    #[inline(always)]
    pub(crate) fn place_to_write(self) -> Place {
        Place { host_bytes_written: if self.on_host { self.bytes() } else { 0 }, ..self.place() }
    }

    /// The caller has checked that the part lies inside.
    fn part(self, start: usize, len: usize) -> Self {
        let offset = start.wrapping_mul(size_of::<T>());
        Self { address: self.address.wrapping_add(offset as u64), len, ..self }
    }

    pub(crate) fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        // Wider than `usize`, so that `..=usize::MAX` is merely out of bounds.
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            let [start, end] = [start, end].map(|bound| bound.min(u64::MAX.into()));
            return Err(error!(
                OutOfBounds,
                "the range {}..{} does not lie in a buffer of {} elements", start, end, self.len
            ));
        }
        Ok(self.part(start as usize, (end - start) as usize))
    }

    #[inline]
    pub(crate) fn cast<U>(self) -> Result<Region<'a, U>> {
        let (bytes, size) = (self.bytes(), size_of::<U>());
        match (bytes.checked_div(size), bytes.checked_rem(size)) {
            (Some(len), Some(0)) => {
                Region::<U>::checked(self.context, self.address, len).map(|_| self.retyped(len))
            }
            _ => Err(error!(
                LengthMismatch,
                "{} bytes are not a whole number of {}-byte elements", bytes, size
            )),
        }
    }

    pub(crate) fn split_at(self, mid: usize) -> Result<(Self, Self)> {
        Ok((self.slice(..mid)?, self.slice(mid..)?))
    }

    pub(crate) fn chunks(self, len: usize) -> Result<impl ExactSizeIterator<Item = Self>> {
        if len == 0 {
            return Err(error!(InvalidInput, "a chunk must hold at least one element"));
        }
        Ok((0..self.len.div_ceil(len)).map(move |index| {
            let start = index * len;
            self.part(start, len.min(self.len - start))
        }))
    }
}

impl<T> core::fmt::Debug for Region<'_, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "[{}; {}] at {:#x}", core::any::type_name::<T>(), self.len, self.address)
    }
}
