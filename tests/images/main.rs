//! Tests of the image readers. They need no driver.

mod binaries;
mod declared;
mod fixtures;
mod invariants;
mod kernels;
mod properties;
mod refusals;

use heapless_cuda::image::{Image, ImageError, ImageErrorKind, ImageKind, Ptx};

const HEADER: &str = ".version 7.8\n.target sm_80\n.address_size 64\n";

/// Three lines of header, then `body`.
fn module(body: &str) -> Vec<u8> {
    [HEADER, body].concat().into_bytes()
}

#[track_caller]
fn assert_refused(bytes: &[u8], kind: ImageErrorKind, words: &str) {
    let error: ImageError = Image::parse(bytes).expect_err(words);
    assert!(error.to_string().contains(words), "expected `{words}` in: {error}");
    assert_eq!(error.kind(), kind, "{error}");
}
