//! The check behind `ptx_module!`, run at run time so that its messages can be read.

use std::panic::catch_unwind;

use heapless_cuda::image::ParamClass;
use heapless_cuda::image::check::{Declared, assert_declared};

use crate::fixtures::{CUBIN, SHAPES, SYNTAX, TRITON};
use crate::module;

const fn declared(size: usize, class: ParamClass) -> Declared {
    Declared { size, class }
}

const POINTER: Declared = declared(8, ParamClass::Pointer);
const F32: Declared = declared(4, ParamClass::Float);
const F64: Declared = declared(8, ParamClass::Float);
const U32: Declared = declared(4, ParamClass::Integer);
const NAMES: &[&str] = &["y", "x", "a", "n"];

const _: () = assert_declared(
    SHAPES,
    &[("nothing", &[], &[]), ("saxpy", NAMES, &[POINTER, POINTER, F32, U32])],
);

/// The complaint about one declaration, or the empty string.
fn complaint(ptx: &[u8], name: &str, types: &[Declared]) -> String {
    let outcome = catch_unwind(|| assert_declared(ptx, &[(name, NAMES, types)]));
    outcome.map_or_else(|panic| *panic.downcast().unwrap(), |()| String::new())
}

#[test]
fn a_wrong_size_names_the_parameter_and_both_sizes() {
    assert_eq!(
        complaint(SHAPES, "saxpy", &[POINTER, POINTER, F64, U32]),
        "kernel `saxpy`: parameter 3 of 4, `a`, is declared as 8 bytes, but the PTX takes 4"
    );
}

#[test]
fn a_wrong_class_names_the_parameter_and_both_classes() {
    assert_eq!(
        complaint(SHAPES, "saxpy", &[POINTER, POINTER, U32, U32]),
        "kernel `saxpy`: parameter 3 of 4, `a`, is declared as an integer, but the PTX takes a float"
    );
}

#[test]
fn tritons_hidden_pointers_show_in_a_wrong_count() {
    assert_eq!(
        complaint(TRITON, "scale", &[POINTER, F32, U32]),
        "kernel `scale`: declared with 3 parameters, but the PTX takes 5 (sizes in bytes: 8, 4, 4, 8, 8)"
    );
}

#[test]
fn each_class_matches_what_it_may() {
    use ParamClass::{Float, Integer, Pointer, Untyped};
    for (param, size, accepted) in [
        (".u64 p", 8, [true, false, true, true]),
        (".s32 p", 4, [true, false, true, true]),
        (".u16 p", 2, [true, true, true, true]),
        (".f64 p", 8, [false, true, false, true]),
        (".u64 .ptr p", 8, [true, false, true, true]),
        (".b32 p", 4, [true; 4]),
        (".align 8 .b8 p[8]", 8, [true; 4]),
    ] {
        let ptx = module(&format!(".entry k(.param {param}) {{}}"));
        let passes = |size, class| complaint(&ptx, "k", &[declared(size, class)]).is_empty();
        let classes = [Integer, Float, Pointer, Untyped];
        assert_eq!(classes.map(|class| passes(size, class)), accepted, "{param}");
        assert_eq!(classes.map(|class| passes(size * 2, class)), [false; 4], "{param}");
    }
}

#[test]
fn a_misspelt_name_lists_those_that_exist() {
    let message = complaint(SHAPES, "saxyp", &[]);
    assert!(message.starts_with("kernel `saxyp`: the PTX has no kernel of this name; it has `"));
    assert!(message.contains("`saxpy`") && message.contains("extern \"C\""), "{message}");
    assert!(complaint(SYNTAX, "helper", &[]).ends_with("`pointers` and 2 more"));
    assert!(complaint(&module(""), "k", &[]).ends_with("none at all"));
}

#[test]
fn a_long_name_leaves_room_for_the_explanation() {
    let name = "k".repeat(5000);
    let ptx = module(&format!(".entry {name}() {{}}"));
    assert_eq!(complaint(&ptx, &name, &[]), "");
    assert!(
        complaint(&ptx, &name, &[U32])
            .ends_with("...`: declared with 1 parameter, but the PTX takes 0")
    );
    assert!(complaint(&ptx, &"中".repeat(500), &[]).contains("中...`: the PTX has no kernel"));
}

#[test]
fn a_file_that_is_not_whole_ptx_is_refused_by_name() {
    assert!(complaint(CUBIN, "k", &[]).contains("a cubin"));
    assert!(complaint(b"#include <cuda.h>", "k", &[]).contains("CUDA or C++ source"));
    assert!(complaint(&module(".entry k() {}\n.func f() {"), "k", &[]).ends_with("on line 5"));
    assert!(
        complaint(&module(".entry k(.param .texref t) {}"), "k", &[]).contains("cannot be read")
    );
}

#[test]
fn every_declaration_of_a_long_list_is_checked() {
    let ptx = module(".entry k() {}");
    let mut kernels: Vec<(&str, &[&str], &[Declared])> = vec![("k", &[], &[]); 2500];
    assert_declared(&ptx, &kernels);
    kernels[2400].0 = "missing";
    assert!(catch_unwind(|| assert_declared(&ptx, &kernels)).is_err());
}
