//! The folders that the system's loader tries before its cache: the rpath and `LD_LIBRARY_PATH`.

use super::Flow;
use core::ffi::{CStr, c_char, c_ulong};

type VisitFolder<'a> = &'a mut dyn FnMut(&[u8]) -> Flow;

const AT_SECURE: c_ulong = 23;

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *const c_char;
    safe fn getauxval(kind: c_ulong) -> c_ulong;
}

pub(super) fn each(visit: VisitFolder<'_>) -> Flow {
    #[cfg(target_env = "gnu")]
    if let Some(flow) = glibc::each(visit) {
        return flow;
    }
    // A set-user-ID program must not let its caller choose what it loads.
    if getauxval(AT_SECURE) != 0 {
        return Flow::Continue(());
    }
    // SAFETY: the name is a C string. Whoever changes the environment, which is unsafe, promises
    // that no other thread reads it.
    let value = unsafe { getenv(c"LD_LIBRARY_PATH".as_ptr()) };
    if value.is_null() {
        return Flow::Continue(());
    }
    // SAFETY: a value from `getenv` is a C string, and lasts while the variable is unchanged.
    let value = unsafe { CStr::from_ptr(value) }.to_bytes();
    value.split(|b| matches!(b, b':' | b';')).try_for_each(visit)
}

/// glibc lists the folders itself, with `$ORIGIN` expanded and set-user-ID rules applied.
#[cfg(target_env = "gnu")]
mod glibc {
    use super::super::DEFAULT_FOLDERS;
    use super::{Flow, VisitFolder};
    use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
    use core::ptr;

    const RTLD_DL_LINKMAP: c_int = 2;
    const RTLD_DI_SERINFO: c_int = 4;
    const RTLD_DI_SERINFOSIZE: c_int = 5;

    /// `Dl_serinfo`, in 16 KiB. The names are stored after the first `count` folders.
    #[repr(C)]
    struct List {
        size: usize,
        count: c_uint,
        folders: [Folder; 1023],
    }

    /// `Dl_serpath`. Its flags would tell where the folder comes from, but glibc leaves them zero.
    #[repr(C)]
    #[derive(Clone, Copy)]
    struct Folder {
        name: *const c_char,
        flags: c_uint,
    }

    unsafe extern "C" {
        fn dladdr1(
            address: *const c_void,
            info: *mut [usize; 4],
            extra: *mut *mut c_void,
            flags: c_int,
        ) -> c_int;
        fn dlinfo(object: *mut c_void, request: c_int, list: *mut List) -> c_int;
    }

    /// `None` if the list cannot be had, or is too long for the stack.
    pub(super) fn each(visit: VisitFolder<'_>) -> Option<Flow> {
        let mut list =
            List { size: 0, count: 0, folders: [Folder { name: ptr::null(), flags: 0 }; 1023] };
        let list = &raw mut list;
        // The rpath that counts is that of the program or library which holds this code.
        let here = c"here".as_ptr().cast();
        let mut object = ptr::null_mut();
        // SAFETY: `Dl_info` is four pointers, and glibc's link maps are its handles. The list is
        // filled only once the size that it needs is known to fit.
        let filled = unsafe {
            dladdr1(here, &mut [0; 4], &mut object, RTLD_DL_LINKMAP) != 0
                && dlinfo(object, RTLD_DI_SERINFOSIZE, list) == 0
                && (*list).size <= size_of::<List>()
                && dlinfo(object, RTLD_DI_SERINFO, list) == 0
        };
        if !filled {
            return None;
        }
        // SAFETY: `list` points to the local above, which is no longer written.
        let list = unsafe { &*list };
        let folders = list.folders.get(..list.count as usize)?.iter();
        let mut names = folders.filter(|f| !f.name.is_null()).map(|folder| {
            // SAFETY: glibc has pointed the name at a C string inside `list`.
            unsafe { CStr::from_ptr(folder.name) }.to_bytes()
        });
        while let Some(name) = names.next() {
            // The list ends in the default folders, whose turn comes after the cache. One that
            // the user has also asked for is listed twice.
            if DEFAULT_FOLDERS.contains(&name) && !names.clone().any(|later| later == name) {
                continue;
            }
            if let outcome @ Flow::Break(_) = visit(name) {
                return Some(outcome);
            }
        }
        Some(Flow::Continue(()))
    }
}
