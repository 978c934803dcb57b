use std::fmt;

use crate::api::error::{Error, at_most, must_fit};
use crate::limits::MAX_VOCAB;

/// The type of one logit. None of them needs a device feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(rename_all = "camelCase"))]
pub enum Dtype {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// The upper half of an f32.
    Bf16,
}

impl Dtype {
    /// The size of one value in bytes.
    pub const fn size(self) -> u64 {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
        })
    }
}

/// Where rows of logits lie in a buffer. Offsets and strides count elements, not bytes.
///
/// ```
/// use logit_sampler::{Dtype, Layout};
///
/// // The last position of [8, 100, 50304], of whose columns 50,257 are tokens.
/// let layout = Layout::new(Dtype::F16, 8, 50_257).offset(99 * 50_304).row_stride(100 * 50_304);
/// # assert_eq!(layout.rows, 8);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(rename_all = "camelCase"))]
pub struct Layout {
    /// The type of each element.
    pub dtype: Dtype,
    /// The number of rows.
    pub rows: u32,
    /// Tokens in a row. Whatever lies between one row's end and the next is ignored.
    pub vocab: u32,
    /// The first element of the first row.
    pub offset: u64,
    /// From the start of one row to the start of the next.
    pub row_stride: u64,
}

impl Layout {
    /// Rows that follow one another from the start of the buffer.
    pub const fn new(dtype: Dtype, rows: u32, vocab: u32) -> Self {
        Self { dtype, rows, vocab, offset: 0, row_stride: vocab as u64 }
    }

    setters!(offset: u64, row_stride: u64);

    pub(crate) fn of_whole_rows(logits: &[f32], vocab: usize) -> Result<Self, Error> {
        let columns = validate_vocab(vocab)?;
        if !logits.len().is_multiple_of(vocab) {
            let expected = format!("a multiple of the vocabulary, {vocab}");
            return Err(Error::argument("the number of logits", logits.len(), expected));
        }
        Ok(Self::new(Dtype::F32, u32::try_from(logits.len() / vocab).unwrap_or(u32::MAX), columns))
    }

    pub(crate) fn row_start(&self, row: u32) -> u64 {
        self.offset.saturating_add(self.row_stride.saturating_mul(row.into()))
    }

    /// The byte after `row`, rounded up to a multiple of `unit`.
    pub(crate) fn row_end_byte(&self, row: u32, unit: u64) -> u64 {
        let end = self.row_start(row).saturating_add(self.vocab.into());
        end.saturating_mul(self.dtype.size()).checked_next_multiple_of(unit).unwrap_or(u64::MAX)
    }

    /// Whether every row can be read four elements at a time.
    pub(crate) fn is_aligned_in(&self, buffer_size: u64) -> bool {
        self.offset.is_multiple_of(4)
            && (self.rows == 1 || self.row_stride.is_multiple_of(4))
            && self.row_end_byte(self.rows.saturating_sub(1), 4 * self.dtype.size()) <= buffer_size
    }

    pub(crate) fn validate(&self, buffer: &'static str, buffer_size: u64) -> Result<(), Error> {
        validate_vocab(self.vocab as usize)?;
        if self.rows > 1 && self.row_stride < self.vocab.into() {
            let expected = format!("at least the vocabulary, {}", self.vocab);
            return Err(Error::argument("the row stride", self.row_stride, expected));
        }
        match self.rows.checked_sub(1) {
            // Storage buffers are bound in whole words.
            Some(last) => must_fit(buffer, self.row_end_byte(last, 4), buffer_size),
            None => Ok(()),
        }
    }
}

pub(crate) fn validate_vocab(vocab: usize) -> Result<u32, Error> {
    if vocab == 0 {
        return Err(Error::argument("the vocabulary", 0, "at least 1"));
    }
    at_most("the vocabulary", vocab as u64, MAX_VOCAB.into())?;
    Ok(vocab as u32)
}
