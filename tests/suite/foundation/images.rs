//! Images as they reach people: saved by an editor, damaged, or made for another machine.

use heapless_cuda::*;

use super::rig::{Rig, SAXPY_PTX, refused};
use crate::harness::kernels::*;
use crate::harness::{self, fake};

cases! {
    ptx_loads_however_it_was_saved: both;
    cut_and_foreign_images_never_reach_the_driver: both;
    a_jit_failure_carries_its_log: both, invalid;
    a_library_with_no_module_to_give_has_the_log_too: fake;
    an_old_error_says_that_its_log_is_gone: fake;
    an_unfit_image_says_what_it_has_and_what_the_machine_needs: both, invalid;
    the_first_image_that_fits_is_loaded: both, invalid;
    a_cubin_that_the_driver_cannot_read_is_passed_over: fake;
}

/// The errors of loading `image` as a module and as a library.
#[track_caller]
fn both_refuse(rig: &Rig, image: impl AsRef<[u8]>, kind: ErrorKind, words: &str) -> [Error; 2] {
    rig.need(Capability::Libraries);
    [
        refused(Module::load(&rig.context, &image), kind, words),
        refused(Library::load(&rig.context, &image), kind, words),
    ]
}

fn too_new() -> String {
    SAXPY_PTX.replace(".version 7.8", ".version 9.9")
}

fn ptx_loads_however_it_was_saved() -> Result<()> {
    let rig = Rig::new()?;
    rig.need(Capability::Libraries);
    let file = ".address_size 64\n.file 1 \"/home/jos\u{e9}/\u{6838}.cu\"";
    let all = format!("\u{feff}// \u{a9}\n{}", SAXPY_PTX.replace(".address_size 64", file));
    for (how, text) in [
        ("with no line end", SAXPY_PTX.trim_end().into()),
        ("with a NUL", format!("{SAXPY_PTX}\0").into()),
        ("with NULs", format!("{SAXPY_PTX}\0\0\0\n").into()),
        ("with a Latin-1 comment", [b"/* \xe9 */", SAXPY_PTX.as_bytes(), b"// \xff\0"].concat()),
        ("with CR", SAXPY_PTX.replace('\n', "\r").into()),
        ("on Windows", all.replace('\n', "\r\n").into()),
        ("past the stack's share", format!("{all}//{}", "\u{e9}".repeat(9000)).into()),
    ] {
        let module = Module::load(&rig.context, &text).expect(how);
        rig.check_saxpy(&module.kernel("saxpy").expect(how))?;
        let library = Library::load(&rig.context, &text).expect(how);
        rig.check_saxpy(&library.kernel("saxpy").expect(how))?;
    }
    Ok(())
}

fn cut_and_foreign_images_never_reach_the_driver() -> Result<()> {
    let rig = Rig::new()?;
    for (image, words) in
        [(BASIC_CUBIN, "cubin is cut short"), (BASIC_FATBIN, "fatbin is cut short")]
    {
        for len in (4..image.len()).step_by(499).chain([image.len() - 1]) {
            both_refuse(&rig, &image[..len], ErrorKind::BadImage, words);
        }
    }
    let marked = format!("\u{feff}{SAXPY_PTX}");
    let utf_16 = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(bytes));
    let host = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    for (image, words) in [
        (&b""[..], "the image is empty"),
        (&SAXPY_PTX.as_bytes()[..SAXPY_PTX.len() - 20], "the PTX is cut short"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (include_bytes!("../../kernels/basic.cu"), "CUDA"),
        (b"kernels/saxpy.ptx", "name"),
        (&host, "host"),
        (&utf_16(u16::to_le_bytes), "UTF-16"),
        (&utf_16(u16::to_be_bytes), "UTF-16"),
    ] {
        for error in both_refuse(&rig, image, ErrorKind::BadImage, words) {
            assert_eq!(error.call(), None, "{error:?}");
        }
    }
    Ok(())
}

fn a_jit_failure_carries_its_log() -> Result<()> {
    let rig = Rig::new()?;
    // Cleaning must not move the line that the log names.
    let text =
        format!("\u{feff}{}", SAXPY_PTX.replace("ret;", "frobnicate;").replace('\n', "\r\n"));
    let line = 1 + text.lines().position(|line| line.contains("frobnicate")).unwrap();
    for error in both_refuse(&rig, text, ErrorKind::BadImage, "frobnicate") {
        assert_eq!(error.code(), Some(sys::CUDA_ERROR_INVALID_PTX), "{error:?}");
        assert!(error.to_string().contains(&format!("line {line};")), "line {line}: {error:?}");
    }

    let wordy = SAXPY_PTX.replace("ret;", &format!("{};\n", "x".repeat(3000)).repeat(2));
    let endless = SAXPY_PTX.replace("ret;", &format!("{};", "x".repeat(6000)));
    // The real compiler reports every error, where the fake stops at the first.
    let text = if harness::is_fake() { endless } else { wordy };
    for error in both_refuse(&rig, text, ErrorKind::BadImage, "xxxxxxxx") {
        let message = error.to_string();
        assert!(message.len() < 4300, "{} bytes: {message}", message.len());
        assert!(message.len() < 4096 || message.ends_with(" [cut]"), "{message}");
        assert!(message.ends_with("x [cut]") || !harness::is_fake(), "{message}");
    }
    Ok(())
}

fn a_library_with_no_module_to_give_has_the_log_too() -> Result<()> {
    let rig = Rig::new()?;
    fake::fail_once(sys::Symbol::cuLibraryGetModule, sys::CUDA_ERROR_NOT_FOUND);
    let outcome = Library::load(&rig.context, SAXPY_PTX.replace("ret;", "frobnicate;"));
    refused(outcome, ErrorKind::BadImage, "frobnicate");
    Ok(())
}

fn an_old_error_says_that_its_log_is_gone() -> Result<()> {
    let rig = Rig::new()?;
    let fail = |n| Module::load(&rig.context, SAXPY_PTX.replace("ret;", &format!("word{n}_;")));
    let errors = Vec::from_iter((0..17).map(|n| fail(n).map(drop)));
    refused(errors[0], ErrorKind::BadImage, "(218)\n(the details have made way");
    for (n, error) in errors.into_iter().enumerate().skip(1) {
        refused(error, ErrorKind::BadImage, &format!("word{n}_"));
    }
    Ok(())
}

fn an_unfit_image_says_what_it_has_and_what_the_machine_needs() -> Result<()> {
    let rig = Rig::new()?;
    rig.need_sm_90_and_cuda_13();
    let version = harness::driver().version();
    let words = format!(
        "PTX too new: the image is PTX 9.9 for sm_70, but the driver is for CUDA {version}"
    );
    both_refuse(&rig, too_new(), ErrorKind::ImageUnfit, &words);

    let ahead = SAXPY_PTX.replace(".version 7.8", ".version 8.7").replace("sm_70", "sm_120");
    for (image, has) in
        [(BASIC_SM_80_CUBIN, "cubin for sm_80"), (ahead.as_bytes(), "PTX 8.7 for sm_120")]
    {
        let words = format!("no code for this GPU: the image is {has}, but the GPU needs sm_90");
        both_refuse(&rig, image, ErrorKind::ImageUnfit, &words);
    }
    Ok(())
}

fn the_first_image_that_fits_is_loaded() -> Result<()> {
    let (rig, too_new) = (Rig::new()?, too_new());
    rig.need_sm_90_and_cuda_13();
    let images = [BASIC_SM_80_CUBIN, too_new.as_bytes(), SAXPY_PTX.as_bytes(), BASIC_CUBIN];
    let (module, library) =
        (Module::load_first(&rig.context, &images)?, Library::load_first(&rig.context, &images)?);
    rig.check_saxpy(&module.kernel("saxpy")?)?;
    rig.check_saxpy(&library.kernel("saxpy")?)?;
    refused(module.kernel("affine"), ErrorKind::NotFound, "no such name");
    refused(library.kernel("affine"), ErrorKind::NotFound, "no such name");

    for (images, kind, words) in [
        (&images[..2], ErrorKind::ImageUnfit, "PTX too new"),
        (&[&BASIC_CUBIN[..999], BASIC_CUBIN], ErrorKind::BadImage, "cut short"),
        (&[], ErrorKind::InvalidInput, "the list of images is empty"),
    ] {
        refused(Module::load_first(&rig.context, images), kind, words);
        refused(Library::load_first(&rig.context, images), kind, words);
    }
    Ok(())
}

fn a_cubin_that_the_driver_cannot_read_is_passed_over() -> Result<()> {
    let rig = Rig::new()?;
    let load = |code, images: &[&[u8]]| {
        fake::fail_once(sys::Symbol::cuModuleLoadDataEx, code);
        Module::load_first(&rig.context, images)
    };
    let (cubin, ptx, unreadable) =
        (BASIC_CUBIN, SAXPY_PTX.as_bytes(), sys::CUDA_ERROR_INVALID_IMAGE);
    let words =
        "the driver for CUDA 13.0 cannot read this cubin for sm_90: a newer toolkit built it";
    refused(load(unreadable, &[cubin]), ErrorKind::ImageUnfit, words);
    rig.check_saxpy(&load(unreadable, &[cubin, ptx])?.kernel("saxpy")?)?;
    rig.check_saxpy(&load(sys::CUDA_ERROR_JIT_COMPILER_NOT_FOUND, &[ptx, cubin])?.kernel("saxpy")?)
}
