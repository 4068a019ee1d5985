//! Copies and fills as the driver takes them, whether they go to a stream or into a graph.

use crate::error::{Result, error};
use crate::memory::Region;
use crate::repr::{DeviceRepr, bytes_of};
use crate::sys::{CUDA_MEMSET_NODE_PARAMS, CUdeviceptr};

/// A copy between two ranges of the unified address space that do not overlap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Copying {
    pub(crate) to: CUdeviceptr,
    pub(crate) from: CUdeviceptr,
    pub(crate) bytes: usize,
}

impl Copying {
    pub(crate) fn between<T>(to: Region<'_, T>, from: Region<'_, T>) -> Result<Self> {
        Self::new((to.address, to.len), (from.address, from.len), to.bytes())
    }

    pub(crate) fn upload<T>(to: Region<'_, T>, from: &[T]) -> Result<Self> {
        Self::new(
            (to.address, to.len),
            (from.as_ptr().expose_provenance() as CUdeviceptr, from.len()),
            to.bytes(),
        )
    }

    pub(crate) fn download<T>(to: &mut [T], from: Region<'_, T>) -> Result<Self> {
        Self::new(
            (to.as_mut_ptr().expose_provenance() as CUdeviceptr, to.len()),
            (from.address, from.len),
            from.bytes(),
        )
    }

    fn new(
        (to, to_len): (CUdeviceptr, usize),
        (from, from_len): (CUdeviceptr, usize),
        bytes: usize,
    ) -> Result<Self> {
        if to_len != from_len {
            return Err(error!(
                LengthMismatch,
                "the destination has {} elements, but the source has {}", to_len, from_len
            ));
        }
        if to.abs_diff(from) < bytes as u64 {
            return Err(error!(InvalidInput, "the source and the destination of a copy overlap"));
        }
        Ok(Self { to, from, bytes })
    }
}

/// The memsets that give each element of `to` the value `value`.
///
/// The driver sets units of 1, 2 or 4 bytes. A value that repeats one unit takes one memset; any
/// other takes a strided memset for each of its units.
pub(crate) fn fills<'v, T: DeviceRepr>(
    to: Region<'_, T>,
    value: &'v T,
) -> impl Iterator<Item = CUDA_MEMSET_NODE_PARAMS> + use<'v, T> {
    pattern_fills(to.address, to.len, bytes_of(core::slice::from_ref(value)))
}

fn pattern_fills(
    address: CUdeviceptr,
    len: usize,
    pattern: &[u8],
) -> impl Iterator<Item = CUDA_MEMSET_NODE_PARAMS> {
    let unit = match address | pattern.len() as u64 {
        bits if bits % 4 == 0 => 4,
        bits if bits % 2 == 0 => 2,
        _ => 1,
    };
    let repeats = pattern.iter().zip(pattern.iter().skip(unit)).all(|(a, b)| a == b);
    let units = pattern.len() / unit;
    let (count, width, height) =
        if repeats { (1, len.wrapping_mul(units), 1) } else { (units, 1, len) };
    let count = if len == 0 || pattern.is_empty() { 0 } else { count };
    (0..count).map(move |index| {
        let offset = index * unit;
        let mut value = [0; 4];
        value
            .iter_mut()
            .zip(pattern.iter().skip(offset).take(unit))
            .for_each(|(to, from)| *to = *from);
        CUDA_MEMSET_NODE_PARAMS {
            dst: address.wrapping_add(offset as u64),
            pitch: if repeats { 0 } else { pattern.len() },
            value: u32::from_le_bytes(value),
            elementSize: unit as u32,
            width,
            height,
        }
    })
}
