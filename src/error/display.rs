//! How an error reads.

use core::fmt::{self, Display, Formatter};

use super::{Detail, Error, ErrorKind, Machine};
use crate::image::{PtxVersion, Summary};
use crate::sys::{self, CUresult, Symbol};

impl Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.subject.fmt(f)?;
        match self.detail {
            Detail::None | Detail::Load(_) => {}
            Detail::Sentence(sentence, numbers) => write_sentence(f, sentence, numbers)?,
            Detail::Image(error, print) => print(&error, f)?,
            Detail::Unfit(image, machine) => write_unfit(f, self.code, image, machine)?,
            Detail::Os(error) => error.fmt(f)?,
        }
        if let Some(call) = self.call {
            if !matches!(self.detail, Detail::None) {
                f.write_str("; ")?;
            }
            self.write_call(f, call)?;
        }
        match self.held {
            // A load error's text is its whole message; any other is a log below the message.
            Some(text) if self.kind == ErrorKind::Load => text.fmt(f),
            Some(text) => write!(f, "\n{text}"),
            None => Ok(()),
        }
    }
}

/// The message too, since that is what `unwrap` and a `main` that returns an error print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl Error {
    fn write_call(&self, f: &mut Formatter<'_>, call: Symbol) -> fmt::Result {
        if !call.is_loaded() && self.code == sys::CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER {
            return write!(f, "the driver lacks {call}, which came with CUDA {}", call.since());
        }
        let code = self.code.name().unwrap_or("an unknown code");
        write!(f, "{call} failed with {code} ({})", self.code.0)?;
        f.write_str(match self.code {
            sys::CUDA_ERROR_NOT_INITIALIZED => {
                ": a child made by fork cannot use its parent's CUDA, so exec first"
            }
            sys::CUDA_ERROR_DEINITIALIZED => ": the driver has shut down",
            _ if self.kind == ErrorKind::ContextLost => {
                ": the context is lost, perhaps to earlier work, and only a new process recovers"
            }
            _ => "",
        })
    }
}

fn write_sentence(f: &mut Formatter<'_>, mut rest: &str, numbers: [u64; 4]) -> fmt::Result {
    for number in numbers {
        let Some(at) = rest.bytes().position(|byte| byte == b'{') else { break };
        write!(f, "{}{number}", rest.get(..at).unwrap_or_default())?;
        rest = rest.get(at + "{}".len()..).unwrap_or_default();
    }
    f.write_str(rest)
}

fn write_unfit(
    f: &mut Formatter<'_>,
    code: CUresult,
    image: Summary,
    machine: Machine,
) -> fmt::Result {
    let Machine { sm, driver } = machine;
    if code == sys::CUDA_ERROR_INVALID_IMAGE {
        return write!(
            f,
            "the driver for CUDA {driver} cannot read this {image}: a newer toolkit built it, it \
             needs linking, or it is damaged inside"
        );
    }
    if code != sys::CUDA_ERROR_UNSUPPORTED_PTX_VERSION {
        return write!(f, "no code for this GPU: the image is {image}, but the GPU needs sm_{sm}");
    }
    write!(f, "PTX too new: the image is {image}, but the driver is for CUDA {driver}")?;
    if let Some(newest) = PtxVersion::newest_for(driver.major(), driver.minor()) {
        write!(f, " and reads PTX up to {newest}")?;
    }
    match image.ptx_version().and_then(PtxVersion::first_cuda) {
        Some((major, minor)) => {
            write!(f, " (use an older compiler, or a driver for {major}.{minor})")
        }
        None => f.write_str(" (use an older compiler, or a newer driver)"),
    }
}
