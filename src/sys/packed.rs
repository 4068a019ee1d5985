//! The symbols' names in less than half the room, for loading and for messages. A program that never
//! asks for a name as a `&'static str` carries only this form.
//!
//! The names are sorted. Each is stored as one byte, `MARK` plus the length that it shares with the
//! name before it, and then the rest of its letters.

use core::ffi::CStr;

use super::generated::symbols::TEXT;

const MARK: u8 = 0x80;
/// Room for the longest name and its NUL.
const CAPACITY: usize = 64;

static PACKED: [u8; pack::<0>().1] = pack().0;

/// As much of the packed form as fits in `N` bytes, and its whole length. Only the compiler runs it.
const fn pack<const N: usize>() -> ([u8; N], usize) {
    let text = TEXT.as_bytes();
    let (mut packed, mut len) = ([0; N], 0);
    let (mut previous, mut start) = (0, 0);
    while start < text.len() {
        let mut at = 0;
        while start > 0 && text[start + at] == text[previous + at] {
            at += 1;
        }
        let mut byte = MARK + at as u8;
        while byte != 0 {
            if len < N {
                packed[len] = byte;
            }
            (byte, len, at) = (text[start + at], len + 1, at + 1);
            assert!(byte < MARK && at <= CAPACITY);
        }
        (previous, start) = (start, start + at);
    }
    (packed, len)
}

/// Shows `visit` each symbol's index and name, in order.
pub(crate) fn each_name(visit: &mut dyn FnMut(usize, &CStr)) {
    let (mut name, mut rest) = ([0; CAPACITY], &PACKED[..]);
    let mut index = 0;
    while let [shared, after @ ..] = rest {
        let mut len = usize::from(shared & !MARK);
        rest = after;
        while let ([letter @ ..MARK, after @ ..], Some(to)) = (rest, name.get_mut(len)) {
            (*to, rest, len) = (*letter, after, len + 1);
        }
        if let Some(with_nul) = name.get_mut(..len + 1)
            && let Some(last) = with_nul.last_mut()
        {
            *last = 0;
            // SAFETY: the last byte is a NUL, and those before it are letters of this name.
            visit(index, unsafe { CStr::from_bytes_with_nul_unchecked(with_nul) });
        }
        index += 1;
    }
}
