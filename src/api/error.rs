use std::time::Duration;

use super::Status;

/// Why nothing was recorded, or why results did not arrive.
///
/// A row that cannot be sampled is not an error for its batch: see [`Status`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// A request holds a value that the contract does not allow. `field` is one of [`Request`](crate::Request)'s.
    #[error("request {request}: {field} is {value}, but must be {expected}")]
    #[non_exhaustive]
    InvalidRequest { request: usize, field: &'static str, value: String, expected: String },

    /// A shape, an offset or another argument that belongs to no one request is wrong.
    #[error("{name} is {value}, but must be {expected}")]
    #[non_exhaustive]
    InvalidArgument { name: &'static str, value: String, expected: String },

    /// Something is past one of the [`limits`](crate::limits), or past one of the device's.
    #[error("{what}: {size} is over the limit of {limit}")]
    #[non_exhaustive]
    TooLarge { what: &'static str, size: u64, limit: u64 },

    /// Settings are not JSON. Lines and columns count from 1.
    #[error("line {line}, column {column} is not JSON: {message}")]
    #[non_exhaustive]
    Syntax { line: usize, column: usize, message: String },

    /// Another engine's settings ask for something that this crate does not do.
    #[error("{key} is {value}, which is not supported: {remedy}")]
    #[non_exhaustive]
    Unsupported { key: String, value: String, remedy: String },

    /// A shape does not fit its buffer.
    #[error("the {buffer} buffer holds {size} bytes, but {needed} are needed")]
    #[non_exhaustive]
    BufferTooSmall { buffer: &'static str, size: u64, needed: u64 },

    /// A buffer was created without `BufferUsages::STORAGE`.
    #[error("the {buffer} buffer lacks the STORAGE usage")]
    #[non_exhaustive]
    MissingUsage { buffer: &'static str },

    /// A sequence was released, or belongs to another pool. `Batch::stale_requests` says whose.
    #[error("the sequence was released, or belongs to another pool")]
    StaleSequence,

    /// Every slot of a pool of sequences is taken.
    #[error("all {slots} sequences of the pool are in use")]
    #[non_exhaustive]
    NoFreeSequence { slots: u32 },

    /// A [`Generation`](crate::Generation) has finished, or its row could not be sampled.
    #[error("there is no token: {}", match status {
        Status::Nan => "the row holds a NaN",
        Status::Empty => "every token is banned or -inf",
        _ => "the generation has finished",
    })]
    #[non_exhaustive]
    NoToken { status: Status },

    /// No adapter can run compute shaders.
    #[error(
        "no GPU adapter found: install your GPU's driver or, for a software one on Debian or \
         Ubuntu, the packages mesa-vulkan-drivers and libvulkan1"
    )]
    NoAdapter,

    /// The device could not allocate a buffer. A smaller batch may still work.
    #[error("the device has no memory for a buffer of {bytes} bytes")]
    #[non_exhaustive]
    OutOfMemory { bytes: u64 },

    /// wgpu or the driver refused a device, a kernel or a buffer, such as a destroyed one.
    #[error("wgpu refused {what}: {message}")]
    #[non_exhaustive]
    Refused { what: &'static str, message: String },

    /// The device was lost or destroyed.
    #[error("the device was lost or destroyed")]
    DeviceLost,

    /// The results did not arrive in time. They still may.
    #[error("no results after {0:?}: the GPU is busy, or the encoder has not been submitted")]
    Timeout(Duration),

    /// The encoder that held the readback was dropped.
    #[error("the encoder was dropped without being submitted")]
    NeverSubmitted,

    /// What came back is not this step's: it was never recorded, or the GPU dropped the work.
    #[error("the results lack this step's stamp: its work never ran")]
    NeverRan,
}

impl Error {
    pub(crate) fn argument(name: &'static str, value: impl ToString, expected: impl ToString) -> Self {
        Self::InvalidArgument { name, value: value.to_string(), expected: expected.to_string() }
    }
}

pub(crate) fn at_most(what: &'static str, size: u64, limit: u64) -> Result<(), Error> {
    if size > limit { Err(Error::TooLarge { what, size, limit }) } else { Ok(()) }
}

pub(crate) fn must_fit(buffer: &'static str, needed: u64, size: u64) -> Result<(), Error> {
    if needed > size { Err(Error::BufferTooSmall { buffer, size, needed }) } else { Ok(()) }
}
