//! Lists of names that cost two bytes each beyond their text.

/// Names laid end to end, each with its NUL, and where each starts. One more offset marks the end.
pub(super) struct Names(pub(super) &'static str, pub(super) &'static [u16]);

impl Names {
    /// The name at `index`, with its NUL.
    #[inline]
    pub(super) fn with_nul(&self, index: usize) -> Option<&'static str> {
        let Names(text, starts) = *self;
        let &[start, end] = starts.get(index..)?.first_chunk()?;
        text.get(usize::from(start)..usize::from(end))
    }

    /// The name at `index`.
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&'static str> {
        let name = self.with_nul(index)?;
        name.get(..name.len().checked_sub(1)?)
    }
}
