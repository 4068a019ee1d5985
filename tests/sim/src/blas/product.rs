//! Computes a product of matrices that are stored by columns, as cuBLAS has them.

use half::{bf16, f16};
use heapless_cuda::__simulator::cublas::*;

use crate::engine::Device;
use crate::prelude::*;
use crate::stand_in::{Accesses, Ran, Source, Transfer, checked};
use crate::work::{Fill, Rows};

#[derive(Clone, Copy, PartialEq)]
enum Number {
    F16,
    Bf16,
    F32,
    F64,
}

impl Number {
    fn size(self) -> usize {
        match self {
            Number::F16 | Number::Bf16 => 2,
            Number::F32 => 4,
            Number::F64 => 8,
        }
    }

    fn read(self, bytes: &[u8]) -> f64 {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self {
            Number::F16 => f16::from_bits(bits as u16).into(),
            Number::Bf16 => bf16::from_bits(bits as u16).into(),
            Number::F32 => f32::from_bits(bits as u32).into(),
            Number::F64 => f64::from_bits(bits),
        }
    }

    /// The bytes of the nearest number, followed by zeros.
    fn write(self, value: f64) -> [u8; 8] {
        u64::to_le_bytes(match self {
            Number::F16 => f16::from_f32(value as f32).to_bits().into(),
            Number::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
            Number::F32 => (value as f32).to_bits().into(),
            Number::F64 => value.to_bits(),
        })
    }
}

/// The rows and columns are those in memory.
#[derive(Clone, Copy)]
pub struct Matrix {
    address: u64,
    of: Number,
    is_transposed: bool,
    rows: usize,
    columns: usize,
    pitch: usize,
    stride: i64,
}

impl Matrix {
    /// `size` is the rows and columns after `operation`.
    pub fn new(
        address: *const c_void,
        of: cudaDataType,
        operation: cublasOperation_t,
        size: (c_int, c_int),
        pitch: c_int,
        stride: i64,
    ) -> Outcome<Matrix> {
        let of = match of {
            CUDA_R_16F => Number::F16,
            CUDA_R_16BF => Number::Bf16,
            CUDA_R_32F => Number::F32,
            CUDA_R_64F => Number::F64,
            _ => return Err(CUDA_ERROR_NOT_SUPPORTED),
        };
        let is_transposed = operation != CUBLAS_OP_N;
        let (rows, columns) = if is_transposed { (size.1, size.0) } else { size };
        valid(rows >= 0 && columns >= 0 && pitch >= rows.max(1))?;
        let [rows, columns, pitch] = [rows, columns, pitch].map(|number| number as usize);
        Ok(Matrix {
            address: address.addr() as u64,
            of,
            is_transposed,
            rows,
            columns,
            pitch,
            stride,
        })
    }

    /// Moves one column of one matrix of the batch.
    fn transfer(&self, memory: &mut Accesses<'_>, at: (usize, usize), mut transfer: Transfer<'_>) {
        let elements = (at.0 as i64).wrapping_mul(self.stride) as u64 + (at.1 * self.pitch) as u64;
        let (source, size) = (Source { parameter: None, view: None }, self.of.size());
        memory.transfer(source, self.address, elements * size as u64, size, &mut transfer);
    }

    /// One matrix of the batch, as its rows or as its columns after its operation.
    fn lines(&self, memory: &mut Accesses<'_>, index: usize, by_rows: bool) -> Vec<Vec<f64>> {
        let mut bytes = vec![0; self.rows * self.of.size()];
        let columns = Vec::from_iter((0..self.columns).map(|column| {
            if self.rows != 0 {
                self.transfer(memory, (index, column), Transfer::Read(&mut bytes));
            }
            Vec::from_iter(bytes.chunks(self.of.size()).map(|number| self.of.read(number)))
        }));
        if by_rows == self.is_transposed {
            return columns;
        }
        (0..self.rows).map(|row| columns.iter().map(|column| column[row]).collect()).collect()
    }
}

type Dot = fn(&[f64], &[f64]) -> f64;

pub struct Product {
    matrices: [Matrix; 3],
    count: usize,
    dot: Dot,
    scalars: [f64; 2],
    workspace: Option<u64>,
}

impl Product {
    /// # Safety
    /// Each scalar is null, or of the type that `compute` implies.
    pub unsafe fn new(
        matrices @ [a, b, c]: [Matrix; 3],
        count: c_int,
        compute: cublasComputeType_t,
        scalars: [*const c_void; 2],
        workspace: Option<u64>,
    ) -> Outcome<Product> {
        use Number::*;
        let (sums, dot): (_, Dot) = match (compute, a.of, c.of) {
            _ if a.of != b.of => return Err(CUDA_ERROR_NOT_SUPPORTED),
            (CUBLAS_COMPUTE_64F, F64, F64) => (F64, |a, b| sum(a, b, |it| it, |it| it)),
            (CUBLAS_COMPUTE_32F, F16, F16 | F32)
            | (CUBLAS_COMPUTE_32F, Bf16, Bf16 | F32)
            | (CUBLAS_COMPUTE_32F, F32, F32) => (F32, |a, b| sum(a, b, |it| it, single)),
            (CUBLAS_COMPUTE_32F_FAST_TF32, F32, F32) => (F32, |a, b| sum(a, b, tf32, single)),
            (CUBLAS_COMPUTE_16F, F16, F16) => {
                (F16, |a, b| sum(a, b, |it| it, |it| f16::from_f64(it).into()))
            }
            _ => return Err(CUDA_ERROR_NOT_SUPPORTED),
        };
        // SAFETY: the caller's promise.
        let [alpha, beta] = scalars.map(|scalar| unsafe { list(scalar.cast::<u8>(), sums.size()) });
        let (scalars, count) = ([sums.read(alpha?), sums.read(beta?)], count.try_into());
        Ok(Product {
            matrices,
            count: count.or(Err(CUDA_ERROR_INVALID_VALUE))?,
            dot,
            scalars,
            workspace,
        })
    }

    /// cuBLAS clears the result with a memset if there is nothing to add up or to keep.
    pub fn as_fill(&self) -> Option<Fill> {
        let ([a, _, c], [_, beta]) = (self.matrices, self.scalars);
        let depth = if a.is_transposed { a.rows } else { a.columns };
        (depth == 0 && beta == 0.0 && self.count == 1).then(|| Fill {
            to: Rows { start: c.address, pitch: c.pitch * c.of.size() },
            value: 0,
            element: 1,
            width: c.rows * c.of.size(),
            rows: c.columns,
        })
    }

    pub fn run(&self, device: &mut dyn Device) -> Ran {
        checked(Accesses::new("cuBLAS's matrix product".into(), device), |memory| {
            // Some products use the workspace, and which ones is not documented.
            if let Some(workspace) = self.workspace {
                let source = Source { parameter: None, view: None };
                memory.borrow_mut().transfer(source, workspace, 0, 1, &mut Transfer::Write(&[0]));
            }
            (0..self.count).for_each(|index| self.run_one(&mut memory.borrow_mut(), index));
        })
    }

    fn run_one(&self, memory: &mut Accesses<'_>, index: usize) {
        let ([a, b, c], [alpha, beta]) = (self.matrices, self.scalars);
        let (rows, columns) = (a.lines(memory, index, true), b.lines(memory, index, false));
        let before = (beta != 0.0).then(|| c.lines(memory, index, false));
        for (j, column) in columns.iter().enumerate().filter(|_| c.rows != 0) {
            let element = |(i, row): (usize, &Vec<f64>)| {
                let kept = before.as_ref().map_or(0.0, |before| beta * before[j][i]);
                c.of.write(alpha * (self.dot)(row, column) + kept).into_iter().take(c.of.size())
            };
            let bytes = Vec::from_iter(rows.iter().enumerate().flat_map(element));
            c.transfer(memory, (index, j), Transfer::Write(&bytes));
        }
    }
}

/// Adds the terms up in their order. cuBLAS promises no order, so a GPU's last bits differ.
fn sum(a: &[f64], b: &[f64], factor: impl Fn(f64) -> f64, round: impl Fn(f64) -> f64) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (&a, &b)| round(sum + factor(a) * factor(b)))
}

fn single(value: f64) -> f64 {
    (value as f32).into()
}

fn tf32(value: f64) -> f64 {
    let bits = (value as f32).to_bits();
    if value.is_finite() { f32::from_bits((bits + 0x1000) & !0x1fff).into() } else { value }
}
