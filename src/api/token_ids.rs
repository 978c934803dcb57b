/// Some token ids: on the host, or in one of a batch's buffers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TokenIds {
    Host(Vec<u32>),
    Buffer { first: u32, stride: u32, count: u32 },
}

impl TokenIds {
    pub fn count(&self) -> u32 {
        match self {
            Self::Host(tokens) => tokens.len().try_into().unwrap_or(u32::MAX),
            Self::Buffer { count, .. } => *count,
        }
    }

    /// The words of the buffer that they reach.
    pub fn buffer_words(&self) -> u64 {
        match *self {
            Self::Buffer { first, stride, count: count @ 1.. } => {
                u64::from(first) + u64::from(count - 1) * u64::from(stride) + 1
            }
            _ => 0,
        }
    }
}
