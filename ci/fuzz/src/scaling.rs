//! Times the readers on 10 MB and 100 MB of ordinary and of awkward input. Time is linear when the
//! two columns agree.

use std::hint::black_box;
use std::time::Instant;

use image_fuzz::image::Image;

const HEADER: &str = ".version 8.0\n.target sm_80\n";
const NVCC: &str = include_str!("../../../tests/images/fixtures/shapes.ptx");

/// A name, then the text before, in and after the repeated part.
const PTX: [(&str, &str, &str, &str); 13] = [
    ("nvcc output", "", NVCC, ""),
    ("tiny kernels", "", ".entry k{}", ""),
    ("one parameter list", ".entry k(", ".param .u8 a,", ".param .u8 a){}"),
    ("unreadable lists", "", ".entry k(?){}", ""),
    ("unclosed lists", "", ".entry k(.param ", "{}"),
    ("one name", ".entry ", "k", "{}"),
    ("dots", "", ".", "x"),
    ("nested braces", ".entry k", "{", ""),
    ("unclosed comments", "", "/* ", ""),
    ("empty strings", "", "\"\"", ""),
    ("line markers", "", "#line ", ""),
    ("non-ASCII comments, lone CR", "", "//é\r", ""),
    ("closing NULs", "", "\0", ""),
];

fn main() {
    println!("{:<30}{:>18}{:>18}", "input", "ns/byte, 10 MB", "ns/byte, 100 MB");
    for (name, before, unit, after) in PTX {
        row(name, |len| [HEADER, before, &unit.repeat(len / unit.len()), after].concat().into());
    }
    row("cubin, overlapping tables", overlapping_symbol_tables);
    row("fatbin, empty entries", empty_entries);
}

fn row(name: &str, build: impl Fn(usize) -> Vec<u8>) {
    let [small, large] = [10_000_000, 100_000_000].map(|len| {
        let bytes = build(len);
        let times = (0..3).map(|_| {
            let start = Instant::now();
            read_everything(black_box(&bytes));
            start.elapsed()
        });
        times.min().unwrap().as_nanos() as f64 / bytes.len() as f64
    });
    println!("{name:<30}{small:>18.2}{large:>18.2}");
}

/// Validates, cleans, lists every parameter, and looks for a kernel that is not there.
fn read_everything(bytes: &[u8]) {
    let Ok(image) = black_box(Image::parse(bytes)) else {
        return;
    };
    let Some(ptx) = image.ptx() else { return };
    black_box(image_fuzz::cleaned(image));
    black_box(ptx.kernels().flatten().flat_map(|kernel| kernel.params()).count());
    black_box(ptx.find("absent"));
}

fn put(bytes: &mut [u8], offset: usize, width: usize, value: usize) {
    bytes[offset..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
}

/// Half the file is symbols, and the other half is sections that each claim all of them.
fn overlapping_symbol_tables(len: usize) -> Vec<u8> {
    let (symbols_len, count) = (len / 48 * 24, len / 128);
    let table = 64 + symbols_len;
    let mut bytes = vec![0; table + count * 64];
    bytes[..6].copy_from_slice(b"\x7fELF\x02\x01");
    for (offset, width, value) in [(18, 2, 190), (40, 8, table), (58, 2, 64), (62, 2, 1)] {
        put(&mut bytes, offset, width, value);
    }
    for (index, section) in bytes[table..].chunks_mut(64).enumerate() {
        let (kind, size) = match index {
            0 => (0, count),
            1 => (3, 1),
            _ => (2, symbols_len),
        };
        for (offset, width, value) in
            [(4, 4, kind), (24, 8, 64), (32, 8, size), (40, 4, 1), (56, 8, 24)]
        {
            put(section, offset, width, value);
        }
    }
    bytes
}

fn empty_entries(len: usize) -> Vec<u8> {
    let entries_len = len / 64 * 64;
    let mut bytes = vec![0; 16 + entries_len];
    bytes[..8].copy_from_slice(b"\x50\xed\x55\xba\x01\x00\x10\x00");
    put(&mut bytes, 8, 8, entries_len);
    for entry in bytes[16..].chunks_mut(64) {
        put(entry, 0, 2, 1);
        put(entry, 4, 4, 64);
    }
    bytes
}
