//! What the generated files expand. Each runs hundreds of times a build, so each stays small.

/// Declares the newtype of a C enum.
macro_rules! enumeration {
    ($name:ident, $integer:ty) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name(pub $integer);
    };
}

/// Fails the build unless a type has this size, this alignment and these field offsets.
macro_rules! assert_layout {
    ($name:ident, size $size:literal, align $align:literal, { $($field:ident: $offset:literal,)* }) => {
        // One assertion a type compiles much faster than one a field.
        static_assertions::const_assert!(
            size_of::<$name>() == $size
                && align_of::<$name>() == $align
                $(&& core::mem::offset_of!($name, $field) == $offset)*
        );
    };
}

/// Asserts the layout of a C struct or union, and makes zero its default.
macro_rules! record {
    ($name:ident, $($layout:tt)*) => {
        assert_layout!($name, $($layout)*);

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                // SAFETY: the generator emits only numbers, integer newtypes, raw pointers, optional
                // function pointers and aggregates of those, and zero is a value of each.
                unsafe { core::mem::zeroed() }
            }
        }
    };
}

/// Declares driver functions, each with its slot in the table.
macro_rules! functions {
    ($(#[$doc:meta] $index:literal => fn $name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {
        impl Symbol {
            $(#[$doc] pub const $name: Symbol = Symbol($index);)*
        }

        $(
            #[$doc]
            #[inline]
            pub unsafe fn $name($($argument: $type),*) -> CUresult {
                // SAFETY: by the contract of `table::fill` the slot is null, which reads as `None`,
                // or this very function. The caller answers for the arguments.
                unsafe {
                    let slot: Option<unsafe extern "C" fn($($type),*) -> CUresult> =
                        core::mem::transmute(table::get(Symbol::$name));
                    match slot {
                        Some(function) => function($($argument),*),
                        None => table::unfilled(),
                    }
                }
            }
        )*
    };
}
