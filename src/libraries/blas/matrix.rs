//! Buffers with the shape of a matrix, and the check that one lies in its buffer.

use core::ops::Range;

use crate::base::error::{Result, error};
use crate::driver::context::Place;
use crate::memory::sealed;
use crate::sys::CUdeviceptr;

/// A matrix that is stored by rows in `B`: a view, a cell, or a reference to a buffer.
///
/// Each product checks that it lies within `B`. The last row needs no padding after it.
///
/// ```
/// # use heapless_cuda::{blas::Matrix, DeviceView};
/// /// The keys of 12 attention heads, which lie side by side in rows of 768, each head transposed.
/// fn keys(all: DeviceView<'_, f32>, tokens: usize) -> Matrix<DeviceView<'_, f32>> {
///     Matrix::new(all, tokens, 64).pitch(768).batched(12, 64).transposed()
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Matrix<B> {
    buffer: B,
    shape: Shape,
}

/// The rows and columns are those in memory, before any transpose.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    rows: usize,
    columns: usize,
    pub(super) pitch: usize,
    pub(super) is_transposed: bool,
    /// `None` for one matrix, which can serve a whole batch.
    pub(super) count: Option<usize>,
    pub(super) stride: usize,
}

impl<B> Matrix<B> {
    /// The first `rows` rows of `buffer`, each of `columns` elements with nothing between them.
    pub const fn new(buffer: B, rows: usize, columns: usize) -> Self {
        let shape =
            Shape { rows, columns, pitch: columns, is_transposed: false, count: None, stride: 0 };
        Self { buffer, shape }
    }

    /// Makes each row in memory start `pitch` elements after the one before, as the rows of a part
    /// of a wider matrix do.
    #[must_use]
    #[doc(alias = "lda", alias = "leading dimension")]
    pub const fn pitch(mut self, pitch: usize) -> Self {
        self.shape.pitch = pitch;
        self
    }

    /// The transpose. No element moves.
    #[must_use]
    pub const fn transposed(mut self) -> Self {
        self.shape.is_transposed = !self.shape.is_transposed;
        self
    }

    /// `count` matrices of this shape, each starting `stride` elements after the one before. The
    /// matrices of a result must not overlap: they follow each other, or lie side by side within
    /// the pitch.
    #[must_use]
    pub const fn batched(mut self, count: usize, stride: usize) -> Self {
        (self.shape.count, self.shape.stride) = (Some(count), stride);
        self
    }

    #[inline]
    pub(super) fn operand<T>(&self) -> Operand
    where
        B: sealed::Operand<T>,
    {
        let (place, len) = (self.buffer.lent_place(), self.buffer.len());
        Operand { place, len, element: size_of::<T>(), shape: self.shape }
    }
}

/// A matrix, whatever its buffer and its elements.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) place: Place,
    len: usize,
    /// The size of an element.
    element: usize,
    pub(super) shape: Shape,
}

impl Operand {
    /// The addresses from its first element to the end of its last, if that is in the buffer.
    #[inline(always)]
    pub(super) fn addresses(&self) -> Result<Range<CUdeviceptr>> {
        let Shape { rows, columns, pitch, count, stride, .. } = self.shape;
        let count = count.unwrap_or(1);
        let largest = rows.max(columns).max(pitch).max(count);
        if largest > i32::MAX as usize {
            return Err(error!(
                OutOfBounds,
                "cuBLAS takes no size, pitch or batch above {}, and one is {}",
                i32::MAX,
                largest
            ));
        }
        if pitch < columns {
            return Err(error!(
                InvalidInput,
                "rows of {} elements do not fit in a pitch of {}", columns, pitch
            ));
        }
        let needed = match (self.shape.span(), count.checked_sub(1)) {
            (0, _) | (_, None) => 0,
            (span, Some(others)) => others.saturating_mul(stride).saturating_add(span),
        };
        if needed > self.len {
            return Err(error!(
                OutOfBounds,
                "a matrix of {} by {}, with its pitch and batch, needs {} elements, but its buffer has {}",
                rows,
                columns,
                needed,
                self.len
            ));
        }
        // No more elements than the buffer has, so no more bytes either.
        let start = self.place.address;
        Ok(start..start.wrapping_add(needed.wrapping_mul(self.element) as u64))
    }
}

impl Shape {
    /// The rows and columns that the product sees.
    #[inline]
    pub(super) fn size(self) -> (usize, usize) {
        if self.is_transposed { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }

    /// The number of elements from the first of one matrix to the end of its last row.
    #[inline]
    fn span(self) -> usize {
        let before_last = self.rows.checked_sub(1).filter(|_| self.columns != 0);
        before_last.map_or(0, |rows| rows.saturating_mul(self.pitch).saturating_add(self.columns))
    }

    /// Whether no two matrices of the batch can share an element.
    #[inline]
    pub(super) fn is_disjoint(self) -> bool {
        let Self { columns, pitch, stride, .. } = self;
        let others = self.count.unwrap_or(1).saturating_sub(1);
        let width = others.saturating_mul(stride).saturating_add(columns);
        others == 0 || stride >= self.span() || (stride >= columns && width <= pitch)
    }
}
