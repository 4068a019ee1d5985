//! What holds for any bytes at all. The property tests and the fuzzer both check it.

use super::{Image, ImageErrorKind, ImageKind, Ptx};

/// Runs every public reader over `bytes`, and panics if their answers disagree.
pub fn check(bytes: &[u8]) {
    let parsed = Image::parse(bytes);
    match parsed {
        Ok(image) => {
            assert_eq!(image.bytes(), bytes);
            assert_eq!(image.ptx().is_some(), image.kind() == ImageKind::Ptx);
            assert_eq!(image.to_string(), image.summary().to_string());
        }
        Err(error) => assert_eq!(error.to_string().lines().count(), 1),
    }
    let Ok(ptx) = Ptx::new(bytes) else { return };

    let mut fatal = None;
    for (index, kernel) in ptx.kernels().enumerate() {
        assert_eq!(fatal, None, "the scan goes on after an error in the text");
        let kernel = match kernel {
            Ok(kernel) => kernel,
            Err(error) => {
                fatal = (error.kind() != ImageErrorKind::UnreadableParams).then_some(error);
                continue;
            }
        };
        // Each look-up is a scan, so checking them all would be quadratic.
        if let Some(found) = (index < 4).then(|| ptx.find(kernel.name())).flatten() {
            assert_eq!(found.name(), kernel.name());
        }
        for major in [6, 8, 9, 10] {
            assert_eq!(kernel.params_on(major).count(), kernel.param_count());
            let mut end = 0;
            for (param, on_target) in kernel.params_on(major).zip(kernel.params()) {
                assert!(param.offset() >= end && param.size() > 0);
                assert_eq!(param.size(), on_target.size());
                end = param.offset() + param.size();
            }
        }
    }
    assert_eq!(fatal, parsed.err());
}

/// Each readable kernel as `name offset:size ...`, sorted, for a GPU of this major version.
pub fn listing(ptx: Ptx<'_>, compute_major: u32) -> Vec<String> {
    let mut lines = Vec::new();
    for kernel in ptx.kernels().flatten() {
        let params = kernel.params_on(compute_major);
        let layout: String = params.map(|p| format!(" {}:{}", p.offset(), p.size())).collect();
        lines.push(format!("{}{layout}", kernel.name()));
    }
    lines.sort();
    lines
}
