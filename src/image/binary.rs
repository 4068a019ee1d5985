//! Checked reads of little-endian records.

/// The `len` bytes at `offset`, if all of them exist.
pub(super) fn range(bytes: &[u8], offset: u64, len: u64) -> Option<&[u8]> {
    let rest = bytes.get(usize::try_from(offset).ok()?..)?;
    rest.get(..usize::try_from(len).ok()?)
}

/// The integer of `width` bytes at `offset`. Callers pass constants and a record of fixed length,
/// so this compiles to one load.
#[inline(always)]
pub(super) fn field<const LEN: usize>(record: &[u8; LEN], offset: usize, width: usize) -> u64 {
    let bytes = record.get(offset..).and_then(|rest| rest.get(..width)).unwrap_or_default();
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}
