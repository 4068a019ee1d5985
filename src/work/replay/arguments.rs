//! A node's stored copy of its launch's arguments.
//!
//! The room for them is aligned to 8. It holds each argument's size as a `u16`, and then each
//! argument at the next multiple of 8.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::slice;

use crate::args::{ArgList, MAX_ARGS, Views};

pub(super) type Room = [MaybeUninit<u8>];

#[inline(always)]
fn padded(bytes: usize) -> usize {
    (bytes + 7) & !7
}

/// The bytes that arguments of these sizes take.
#[inline(always)]
pub(super) fn room_for(sizes: &[u16]) -> usize {
    sizes.iter().fold(padded(size_of_val(sizes)), |sum, &size| sum + padded(size.into()))
}

/// Calls `visit` with the offset, the source and the length of the sizes, and then of each argument,
/// for as long as it returns true.
#[inline(always)]
fn all_parts(list: ArgList<'_>, mut visit: impl FnMut(usize, *const u8, usize) -> bool) -> bool {
    let mut offset = padded(size_of_val(list.sizes));
    if !visit(0, list.sizes.as_ptr().cast(), size_of_val(list.sizes)) {
        return false;
    }
    for (&pointer, &size) in list.pointers.iter().zip(list.sizes) {
        // Most arguments have one of two sizes, and a constant size spares a call of the C library.
        let goes_on = match size {
            4 => visit(offset, pointer.cast(), 4),
            8 => visit(offset, pointer.cast(), 8),
            _ => visit(offset, pointer.cast(), size.into()),
        };
        if !goes_on {
            return false;
        }
        offset += padded(size.into());
    }
    true
}

/// # Safety
///
/// `room` is at least [`room_for`] the list.
#[inline(always)]
pub(super) unsafe fn store(room: &mut Room, list: ArgList<'_>) {
    let start = room.as_mut_ptr().cast::<u8>();
    all_parts(list, |offset, from, len| {
        // SAFETY: the part lies in `room`, and a list's pointers can be read for their sizes.
        unsafe { start.add(offset).copy_from_nonoverlapping(from, len) };
        true
    });
}

/// Whether `room` holds exactly these arguments.
///
/// # Safety
///
/// [`store`] last put a list of the same length into `room`, and neither list is padded.
#[inline(always)]
pub(super) unsafe fn holds(room: &Room, list: ArgList<'_>) -> bool {
    let start = room.as_ptr().cast::<u8>();
    // SAFETY: the sizes are compared first, so each later part is one that `store` wrote, and the
    // bytes on both sides are initialised.
    all_parts(list, |offset, given, len| unsafe {
        slice::from_raw_parts(start.add(offset), len) == slice::from_raw_parts(given, len)
    })
}

/// Fills `pointers` with the address of each stored argument.
///
/// # Safety
///
/// [`store`] last put a list of `count` arguments into `room`.
#[inline]
pub(super) unsafe fn point_at(
    room: &Room,
    count: usize,
    pointers: &mut [MaybeUninit<*mut c_void>; MAX_ARGS],
) {
    // SAFETY: the room is aligned, and starts with `count` sizes.
    let sizes = unsafe { slice::from_raw_parts(room.as_ptr().cast::<u16>(), count) };
    let mut offset = padded(size_of_val(sizes));
    for (pointer, &size) in pointers.iter_mut().zip(sizes) {
        pointer.write(room.as_ptr().wrapping_add(offset).cast_mut().cast());
        offset += padded(size.into());
    }
}

/// Calls `work` with the stored arguments, as a list that is marked as having no padding and no
/// views.
///
/// # Safety
///
/// [`store`] last put a list of `count` arguments into `room`. If that list had padding, `work`
/// sets `padded` before it compares the arguments.
#[inline]
pub(super) unsafe fn with_stored<R>(
    room: &Room,
    count: usize,
    work: impl FnOnce(ArgList<'_>) -> R,
) -> R {
    let mut pointers = [MaybeUninit::uninit(); MAX_ARGS];
    // SAFETY: the room starts with `count` sizes, and that many pointers are written.
    let (pointers, sizes) = unsafe {
        point_at(room, count, &mut pointers);
        (
            slice::from_raw_parts(pointers.as_ptr().cast(), count),
            slice::from_raw_parts(room.as_ptr().cast(), count),
        )
    };
    work(ArgList { pointers, sizes, padded: false, views: Views::NONE })
}
