//! Turns PTX as editors and tools save it into text that the driver accepts.
//!
//! Every byte is replaced by one byte, so line numbers in the driver's log match the user's file.

use super::lex;

/// The end-of-file mark of DOS tools.
const CTRL_Z: u8 = 0x1a;

/// The length of the byte-order mark, and the text between it and any closing NULs and blanks.
pub(super) const fn trim(bytes: &[u8]) -> (usize, &[u8]) {
    match bytes {
        [0xef, 0xbb, 0xbf, text @ ..] => (3, trim_end(text)),
        text => (0, trim_end(text)),
    }
}

const fn trim_end(mut text: &[u8]) -> &[u8] {
    while let [head @ .., 0 | CTRL_Z | b' ' | b'\t'..=b'\r'] = text {
        text = head;
    }
    text
}

fn upsets_driver(byte: u8) -> bool {
    !byte.is_ascii() || byte == CTRL_Z
}

/// Whether valid PTX can go to the driver as it is.
pub(in crate::image) fn is_clean(bytes: &[u8]) -> bool {
    bytes.last() == Some(&0)
        && !bytes
            .iter()
            .any(|&byte| upsets_driver(byte) || byte == b'\r')
}

/// Cleans valid PTX that fills all of `buffer` but its last byte, and ends it with a NUL.
pub(crate) fn clean_in_place(buffer: &mut [u8]) {
    let Some((spare, bytes)) = buffer.split_last_mut() else {
        return;
    };
    *spare = 0;
    let Some((text, trailer)) = bytes.split_at_mut_checked(trim_end(bytes).len()) else {
        return;
    };
    trailer.fill(0);
    if let Some(first) = trailer.first_mut() {
        *first = b'\n';
    }
    if let [a @ 0xef, b @ 0xbb, c @ 0xbf, ..] = text {
        (*a, *b, *c) = (b' ', b' ', b' ');
    }
    mask_comments_and_strings(text);

    let mut next = 0;
    for byte in text.iter_mut().rev() {
        let original = *byte;
        if original == b'\r' {
            *byte = if next == b'\n' { b' ' } else { b'\n' };
        }
        next = original;
    }
}

/// Other non-ASCII bytes are mistakes in the code, and stay for the driver's log to point at.
fn mask_comments_and_strings(mut text: &mut [u8]) {
    loop {
        let after = lex::skip_comment_or_string(text).unwrap_or_default();
        let len = lex::before(text, after).len();
        let Some((skipped, rest)) = text.split_at_mut_checked(len.max(1)) else {
            return;
        };
        if len > 0 {
            skipped
                .iter_mut()
                .filter(|byte| upsets_driver(**byte))
                .for_each(|byte| *byte = b'?');
        }
        text = rest;
    }
}
