//! Checks a product of matrices that are stored by rows, and restates it for cuBLAS, which stores them
//! by columns.

use core::ops::Range;

use super::element::Types;
use super::matrix::Operand;
use super::options::GemmOptions;
use crate::base::error::{Result, error};
use crate::sys::CUdeviceptr;
use crate::sys::cublas::{self, cublasComputeType_t, cublasOperation_t};

/// The arguments of one call, under the names that cuBLAS gives them.
pub(super) struct Product {
    pub(super) types: Types,
    pub(super) compute: cublasComputeType_t,
    /// `alpha` and `beta`, each in the low bytes.
    pub(super) scalars: [u64; 2],
    pub(super) m: i32,
    pub(super) n: i32,
    pub(super) k: i32,
    pub(super) count: i32,
    pub(super) a: Columns,
    pub(super) b: Columns,
    pub(super) c: Columns,
    /// What the result and the two factors span, in the order that the caller gave them.
    pub(super) spans: [Range<CUdeviceptr>; 3],
}

// A scalar is read from the start of its word.
static_assertions::const_assert!(cfg!(target_endian = "little"));

/// A matrix as cuBLAS sees it.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub(super) address: CUdeviceptr,
    pub(super) operation: cublasOperation_t,
    pub(super) pitch: i32,
    pub(super) stride: i64,
}

impl Columns {
    /// The operand has been found to lie in its buffer, which bounds its pitch and any stride that counts.
    #[inline]
    fn of(Operand { place, shape, .. }: Operand, is_transposed: bool) -> Self {
        Self {
            address: place.address,
            operation: if is_transposed { cublas::CUBLAS_OP_T } else { cublas::CUBLAS_OP_N },
            // cuBLAS wants at least 1, even for a matrix with no elements.
            pitch: shape.pitch.max(1) as i32,
            stride: if shape.count > Some(1) { shape.stride as i64 } else { 0 },
        }
    }
}

impl Product {
    /// Inlined, since a program's sizes and options are mostly constants, which settle most checks.
    #[inline(always)]
    pub(super) fn new(
        types: Types,
        c: Operand,
        a: Operand,
        b: Operand,
        options: GemmOptions,
    ) -> Result<Self> {
        let (compute, scalars) = options.lower(types)?;
        let (written, factors) = (c.addresses()?, [a.addresses()?, b.addresses()?]);
        let ((rows, depth), (other_depth, columns)) = (a.shape.size(), b.shape.size());
        if depth != other_depth {
            return Err(error!(
                LengthMismatch,
                "a matrix of {} by {} cannot be multiplied by one of {} by {}",
                rows,
                depth,
                other_depth,
                columns
            ));
        }
        let (own_rows, own_columns) = c.shape.size();
        if (own_rows, own_columns) != (rows, columns) {
            return Err(error!(
                LengthMismatch,
                "the product is {} by {}, but the matrix for it is {} by {}",
                rows,
                columns,
                own_rows,
                own_columns
            ));
        }
        let count = c.shape.count.unwrap_or(1);
        let mut counts = [a.shape.count, b.shape.count].into_iter().flatten();
        if let Some(other) = counts.find(|&other| other != count) {
            return Err(error!(
                LengthMismatch,
                "a factor is a batch of {}, but the result is a batch of {}", other, count
            ));
        }
        if !c.shape.is_disjoint() {
            return Err(error!(
                InvalidInput,
                "with a stride of {}, the results of the batch neither follow each other nor lie side by side",
                c.shape.stride
            ));
        }
        if factors.iter().any(|it| it.start.max(written.start) < it.end.min(written.end)) {
            return Err(error!(
                InvalidInput,
                "the result of a product overlaps one of its factors, or their rows alternate"
            ));
        }

        // A matrix that is stored by rows is its transpose, stored by columns. So cuBLAS computes the
        // transpose of the product, which is the product of the transposes in the other order.
        let flips = c.shape.is_transposed;
        let [a, b] = [a, b].map(|it| Columns::of(it, it.shape.is_transposed != flips));
        let (a, b, m, n) = if flips { (a, b, rows, columns) } else { (b, a, columns, rows) };
        let [m, n, k, count] = [m, n, depth, count].map(|size| size as i32);
        let ([left, right], c) = (factors, Columns::of(c, false));
        Ok(Self { types, compute, scalars, m, n, k, count, a, b, c, spans: [written, left, right] })
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.m == 0 || self.n == 0 || self.count == 0
    }

    /// All that the product depends on, with the number of the handle that runs it.
    #[inline]
    pub(super) fn key(&self, handle: u64) -> [u64; 16] {
        let Self { types, compute, scalars: [alpha, beta], m, n, k, count, a, b, c, .. } = *self;
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let layout = |it: Columns| pair(it.operation.0, it.pitch as u32);
        [
            handle,
            alpha,
            beta,
            pair(m as u32, n as u32),
            pair(k as u32, count as u32),
            pair(types.factors.0, types.result.0),
            compute.0.into(),
            a.address,
            layout(a),
            a.stride as u64,
            b.address,
            layout(b),
            b.stride as u64,
            c.address,
            layout(c),
            c.stride as u64,
        ]
    }
}
