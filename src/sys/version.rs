//! CUDA version numbers.

use core::fmt;

/// A CUDA release, such as 12.4. Later releases compare greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    major: u32,
    minor: u32,
}

impl Version {
    /// The release `major.minor`.
    #[inline]
    pub const fn new(major: u32, minor: u32) -> Version {
        Version { major, minor }
    }

    /// Reads the driver's encoding, in which 12040 is 12.4. A negative number reads as 0.0.
    #[inline]
    pub const fn from_raw(raw: i32) -> Version {
        let raw = if raw < 0 { 0 } else { raw as u32 };
        Version::new(raw / 1000, raw % 1000 / 10)
    }

    /// The 12 of 12.4.
    #[inline]
    pub const fn major(self) -> u32 {
        self.major
    }

    /// The 4 of 12.4.
    #[inline]
    pub const fn minor(self) -> u32 {
        self.minor
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::string::ToString;

    use super::*;

    #[test]
    fn the_drivers_encoding_prints_as_major_dot_minor() {
        assert_eq!(Version::from_raw(12040).to_string(), "12.4");
        assert_eq!(Version::from_raw(13100).to_string(), "13.10");
        assert_eq!(Version::from_raw(i32::MIN).to_string(), "0.0");
    }

    #[test]
    fn versions_order_by_major_then_minor() {
        assert!(Version::new(11, 8) < Version::new(12, 0));
        assert!(Version::new(12, 9) < Version::new(12, 10));
    }
}
