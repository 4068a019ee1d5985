//! Validates a fatbin: a header, then entries that each hold a header and a payload.

use super::binary::{field, range};
use super::error::{Cause, ImageError};
use super::summary::{Arch, Suffix, Summary};
use super::{ImageKind, PtxVersion, cubin, foreign};

const HEADER_LEN: usize = 16;
/// The part of an entry's header that every entry has.
const ENTRY_LEN: usize = 48;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;

/// One bit for each method of compression.
const FLAGS_COMPRESSED: u64 = 0xf000;
const FLAG_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

/// Checks that every entry lies inside `bytes`, and that every uncompressed cubin is whole.
pub(super) fn validate(bytes: &[u8]) -> Result<Summary, ImageError> {
    let header = bytes.first_chunk::<HEADER_LEN>();
    let header = header.ok_or(Cause::FatbinCut.at(HEADER_LEN as u64))?;
    let (start, len) = (field(header, 6, 2), field(header, 8, 8));
    if start < HEADER_LEN as u64 {
        return Err(Cause::FatbinHeader.error());
    }
    let mut rest =
        range(bytes, start, len).ok_or(Cause::FatbinCut.at(start.saturating_add(len)))?;
    if rest.is_empty() {
        return Err(Cause::FatbinEmpty.error());
    }

    let mut summary = Summary::empty(ImageKind::Fatbin);
    let mut number = 0u64;
    while !rest.is_empty() {
        number = number.saturating_add(1);
        let entry;
        (entry, rest) = Entry::split(rest).ok_or(Cause::FatbinEntry.at(number))?;
        match field(entry.header, 0, 2) {
            KIND_PTX => summary.add_ptx(entry.ptx_version(), entry.arch()),
            KIND_CUBIN if entry.is_broken_cubin() => return Err(Cause::FatbinCubin.at(number)),
            KIND_CUBIN => summary.add_code(entry.arch()),
            _ => {}
        }
    }
    Ok(summary)
}

struct Entry<'a> {
    header: &'a [u8; ENTRY_LEN],
    payload: &'a [u8],
}

impl<'a> Entry<'a> {
    /// The first entry and what follows it, unless the entry points outside itself or `bytes`.
    fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let header_len = usize::try_from(field(bytes.first_chunk::<8>()?, 4, 4)).ok()?;
        let (whole_header, rest) = bytes.split_at_checked(header_len)?;
        let header = whole_header.first_chunk()?;
        let (payload, rest) = rest.split_at_checked(usize::try_from(field(header, 8, 8)).ok()?)?;

        let compressed_len = field(header, 16, 4);
        range(payload, 0, compressed_len)?;
        let (name, name_len) = (field(header, 32, 4), field(header, 36, 4));
        range(whole_header, name, name_len)?;
        // This field leads to the offset and length of the compiler's options.
        let options = field(header, 20, 4);
        if options != 0 {
            let options = range(whole_header, options, 8)?.first_chunk::<8>()?;
            range(whole_header, field(options, 0, 4), field(options, 4, 4))?;
        }
        Some((Self { header, payload }, rest))
    }

    fn has_flag(&self, mask: u64) -> bool {
        field(self.header, 40, 8) & mask != 0
    }

    fn is_broken_cubin(&self) -> bool {
        !self.has_flag(FLAGS_COMPRESSED)
            && (foreign::binary_kind(self.payload) != Some(ImageKind::Cubin)
                || cubin::validate(self.payload).is_err())
    }

    fn ptx_version(&self) -> PtxVersion {
        PtxVersion::saturating(field(self.header, 26, 2), field(self.header, 24, 2))
    }

    fn arch(&self) -> Arch {
        let suffix = Suffix::from_flags(self.has_flag(FLAG_SPECIFIC), self.has_flag(FLAG_FAMILY));
        Arch::new(field(self.header, 28, 4), suffix)
    }
}
