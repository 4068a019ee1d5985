//! A kernel's parameter list, from the driver or from the PTX text.

use super::{Kernel, KernelHandle};
use crate::context::Context;
use crate::error::{Error, Result, call};
use crate::image::{PtxKernel, PtxParams};
use crate::sys::{self, CUfunction, Symbol};

/// Where one parameter lies in a kernel's parameter block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelParam {
    offset: usize,
    size: usize,
}

impl KernelParam {
    /// The offset in bytes.
    pub fn offset(self) -> usize {
        self.offset
    }

    /// The size in bytes.
    pub fn size(self) -> usize {
        self.size
    }
}

pub(super) enum Params<'a> {
    Driver { context: &'a Context, function: CUfunction, next: usize },
    Text(PtxParams<'a>),
    Ended,
}

impl<'a> Params<'a> {
    /// `None` if neither the driver nor a text can tell.
    ///
    /// # Safety
    ///
    /// `function` stays loaded in `context` for `'a`.
    pub(super) unsafe fn new(
        context: &'a Context,
        function: CUfunction,
        text: Option<PtxKernel<'a>>,
    ) -> Result<Option<Self>> {
        Ok(match text {
            Some(text) => {
                Some(Self::Text(text.params_on(context.device().compute_capability()?.major())))
            }
            None => Symbol::cuFuncGetParamInfo.is_loaded().then_some(Self::Driver {
                context,
                function,
                next: 0,
            }),
        })
    }
}

impl Iterator for Params<'_> {
    type Item = Result<KernelParam>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Ended => None,
            Self::Text(params) => params
                .next()
                .map(|param| Ok(KernelParam { offset: param.offset(), size: param.size() })),
            Self::Driver { context, function, next } => {
                let (mut offset, mut size) = (0, 0);
                // SAFETY: the function is loaded, and the driver writes two sizes.
                let asked = context.run(|| unsafe {
                    call!(cuFuncGetParamInfo(*function, *next, &mut offset, &mut size))
                });
                *next = next.saturating_add(1);
                let Err(error) = asked else { return Some(Ok(KernelParam { offset, size })) };
                *self = Self::Ended;
                // Before CUDA 13.2, this answer is the only way to learn where the list ends.
                let is_end = error.call() == Some(Symbol::cuFuncGetParamInfo)
                    && error.code() == Some(sys::CUDA_ERROR_INVALID_VALUE);
                (!is_end).then_some(Err(error))
            }
        }
    }
}

impl<H: KernelHandle> Kernel<'_, H> {
    /// Whether launches are checked against the kernel's parameters.
    ///
    /// They are, except for a kernel from a cubin or a fatbin on a driver older than CUDA 12.4,
    /// where nothing can tell what it takes.
    pub fn is_checked(&self) -> bool {
        self.entry.count.is_some()
    }

    /// The kernel's parameters, in order.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) unless the kernel
    /// [is checked](Self::is_checked).
    #[doc(alias = "cuFuncGetParamInfo", alias = "cuKernelGetParamInfo")]
    pub fn params(&self) -> Result<impl Iterator<Item = Result<KernelParam>>> {
        // SAFETY: the iterator borrows the kernel, which keeps the function loaded.
        unsafe { Params::new(self.context, self.entry.function, self.entry.text) }?
            .ok_or_else(|| Error::missing(Symbol::cuFuncGetParamInfo).about(self.entry.subject))
    }
}
