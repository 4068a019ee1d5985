//! Numbers with units, such as `1.5GiB` and `500ms`.
//!
//! What is too large reads as `u64::MAX`, so that the caller's own limit refuses it.

/// Reads a duration, in milliseconds. A bare number is seconds.
pub fn parse_time(text: &[u8]) -> Option<u64> {
    scale(text, |name| match name {
        b"ms" => Some(1),
        b"" | b"s" => Some(1000),
        b"m" => Some(60_000),
        b"h" => Some(3_600_000),
        _ => None,
    })
}

/// Reads a size, in bytes. `K` and `KiB` are 1024, `KB` is 1000, and so on up to `T`.
pub fn parse_size(text: &[u8]) -> Option<u64> {
    scale(text, |name| {
        let ([] | [b'b' | b'B']) = name else {
            let (prefix, rest) = name.split_first()?;
            let power = b"KMGT".iter().position(|known| known.eq_ignore_ascii_case(prefix))?;
            let base: u64 = match rest {
                [] | [b'i' | b'I'] | [b'i' | b'I', b'b' | b'B'] => 1024,
                [b'b' | b'B'] => 1000,
                _ => return None,
            };
            return Some(base.pow(power as u32 + 1));
        };
        Some(1)
    })
}

/// Reads digits alone.
pub fn parse_whole(text: &[u8]) -> Option<u64> {
    let (value, rest) = digits(text)?;
    rest.is_empty().then_some(value)
}

/// Reads a number with up to three decimals, and its unit.
fn scale(text: &[u8], unit_named: fn(&[u8]) -> Option<u64>) -> Option<u64> {
    let (whole, rest) = digits(text)?;
    let (thousandths, name) = match rest {
        [b'.', decimals @ ..] => {
            let (value, name) = digits(decimals)?;
            let weight = [100, 10, 1].get(decimals.len() - name.len() - 1)?;
            (value * weight, name)
        }
        _ => (0, rest),
    };
    let unit = unit_named(name)?;
    Some(whole.saturating_mul(unit).saturating_add(thousandths * unit / 1000))
}

/// The value of at least one leading digit, and what follows.
fn digits(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut value, mut rest) = (0u64, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        value = value.saturating_mul(10).saturating_add((digit - b'0').into());
        rest = after;
    }
    (rest.len() < text.len()).then_some((value, rest))
}
