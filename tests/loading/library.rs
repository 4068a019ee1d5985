//! Builds the libraries that the cases load, and looks inside them.

use crate::harness::{bytes, place};
use heapless_cuda::{Driver, LoadError, sys};
use std::ffi::{CStr, CString, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, ptr};

/// The choices that `library.c` offers.
#[derive(Clone, Copy)]
pub struct Library {
    pub version: i32,
    pub version_result: u32,
    pub init_result: u32,
    pub flags: &'static [&'static str],
}

pub const GOOD: Library = Library { version: 12040, version_result: 0, init_result: 0, flags: &[] };
pub const NEWER: Library = Library { version: 13000, ..GOOD };
pub const OLD: Library = Library { version: 11070, ..GOOD };
pub const STUB: Library = Library { version_result: 34, init_result: 34, ..GOOD };
pub const NO_DEVICE: Library = Library { init_result: 100, ..GOOD };

impl Library {
    pub fn at(self, name: impl AsRef<Path>) -> PathBuf {
        let path = place(name);
        let status = Command::new("cc")
            .args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"])
            .arg(format!("-DVERSION={}", self.version))
            .arg(format!("-DVERSION_RESULT={}", self.version_result))
            .arg(format!("-DINIT_RESULT={}", self.init_result))
            .args(self.flags)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/loading/library.c"))
            .arg("-o")
            .arg(&path)
            .status();
        assert!(status.expect("these tests need cc").success());
        path
    }
}

/// A good library after `damage` has been done to its bytes.
pub fn damaged(name: &str, damage: impl FnOnce(&mut Vec<u8>)) -> PathBuf {
    let path = GOOD.at(name);
    let mut contents = fs::read(&path).unwrap();
    damage(&mut contents);
    fs::write(&path, contents).unwrap();
    path
}

/// Marks a library as one for SPARC.
pub fn for_another_machine(contents: &mut Vec<u8>) {
    contents.splice(18..20, 43u16.to_ne_bytes());
}

pub fn pipe(name: &str) -> PathBuf {
    let path = place(name);
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    path
}

/// Changes what `cuInit` answers in every library. The case must have no other thread.
pub fn set_init_result(code: u32) {
    // SAFETY: no other thread is there to read the environment.
    unsafe { env::set_var("INIT_RESULT", code.to_string()) };
}

pub fn load_from(path: impl AsRef<Path>) -> Result<Driver, LoadError> {
    // SAFETY: the cases pass only libraries from `library.c`, and call only what works in them.
    unsafe { Driver::load_from(bytes(path.as_ref())) }
}

pub fn load_with(resolver: impl FnMut(&CStr) -> *mut c_void) -> Result<Driver, LoadError> {
    // SAFETY: as in `load_from`; the cases never close what they open.
    unsafe { Driver::load_with(resolver) }
}

/// Opens a library behind the crate's back, for good, and returns a resolver for it.
pub fn open(path: &Path) -> impl Fn(&CStr) -> *mut c_void + Copy + use<> {
    let path = CString::new(bytes(path)).unwrap();
    // SAFETY: the path is a C string, and `library.c` has no initialisers.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    assert!(!handle.is_null());
    // SAFETY: the handle is never closed, and the name is a C string.
    move |name| unsafe { libc::dlsym(handle, name.as_ptr()) }
}

/// `resolver`, but for the symbol `hidden`.
pub fn without(
    hidden: &CStr,
    resolver: impl Fn(&CStr) -> *mut c_void,
) -> impl Fn(&CStr) -> *mut c_void {
    move |name| match name == hidden {
        true => ptr::null_mut(),
        false => resolver(name),
    }
}

pub fn init_calls(path: &Path) -> i32 {
    // SAFETY: the symbol is an `int`, and no thread is loading.
    unsafe { *open(path)(c"init_calls").cast() }
}

pub fn is_mapped(path: &Path) -> bool {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.contains(path.to_str().unwrap())
}

/// The version of the library that the table leads to, if it is filled.
pub fn version_in_table() -> Option<sys::Version> {
    let mut version = 0;
    // SAFETY: the call writes one integer.
    let code = unsafe { sys::cuDeviceGetCount(&mut version) };
    (code == sys::CUDA_SUCCESS).then(|| sys::Version::from_raw(version))
}
