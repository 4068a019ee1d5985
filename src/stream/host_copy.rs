//! The host's half of a staged transfer.

/// Copies between slices of one length, for a destination that this core will not read.
///
/// Non-temporal stores write whole cache lines without reading them first, which halves the traffic
/// to memory.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(super) fn copy_past_cache(to: &mut [u8], from: &[u8]) {
    use core::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    #[repr(C, align(64))]
    struct Line([__m128i; 4]);

    // SAFETY: any bytes make a valid `Line`, and it has no padding.
    let (head, lines, tail) = unsafe { to.align_to_mut::<Line>() };
    copy(head, from);
    let from = from.get(head.len()..).unwrap_or_default();
    let (whole, _) = from.as_chunks::<{ size_of::<Line>() }>();
    for (line, from) in lines.iter_mut().zip(whole) {
        for (to, from) in line.0.iter_mut().zip(from.as_chunks::<16>().0) {
            // SAFETY: `from` is 16 readable bytes, `to` is aligned, and the fence below comes before
            // anything else touches it.
            unsafe { _mm_stream_si128(to, _mm_loadu_si128(from.as_ptr().cast())) };
        }
    }
    // SAFETY: SSE2 is enabled.
    unsafe { _mm_sfence() };
    copy(tail, from.get(size_of_val(lines)..).unwrap_or_default());
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
pub(super) use copy as copy_past_cache;

pub(super) fn copy(to: &mut [u8], from: &[u8]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_and_alignment_is_copied_exactly() {
        let source: [u8; 300] = core::array::from_fn(|at| (at % 251) as u8 + 1);
        for (start, len) in (0..65).flat_map(|start| (0..200).map(move |len| (start, len))) {
            let mut target = [0; 300];
            super::copy_past_cache(&mut target[start..start + len], &source[3..3 + len]);
            assert_eq!(target[start..start + len], source[3..3 + len]);
            assert_eq!(target.iter().filter(|&&byte| byte != 0).count(), len);
        }
    }
}
