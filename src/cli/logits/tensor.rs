//! From a tensor's bytes to rows of logits.

use std::io::Read;
use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use logit_sampler::limits::MAX_VOCAB;
use logit_sampler::table::Table;
use logit_sampler::{Dtype, Layout};

use super::bytes::Bytes;

/// As f32 they take 2 GiB.
const MOST_LOGITS: u64 = 1 << 29;

/// Given all that the tensor holds, the rows that are wanted in order, or `None` for all.
pub type Choose<'a> = &'a mut dyn FnMut(Layout) -> Result<Option<Vec<u32>>>;

#[derive(Clone, Copy)]
pub enum Position {
    All,
    /// A negative one counts from the end.
    At(i64),
}

impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "all" {
            Ok(Self::All)
        } else {
            text.parse().map(Self::At).or(Err("it must be a whole number, or all"))
        }
    }
}

#[derive(Clone, Copy)]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    fn value(self, bits: u64) -> f32 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f32(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f32(),
            Self::F32 => f32::from_bits(bits as u32),
            // A finite value stays finite, since infinities have meanings of their own.
            Self::F64 => match f64::from_bits(bits) {
                finite if finite.is_finite() => (finite as f32).clamp(f32::MIN, f32::MAX),
                other => other as f32,
            },
        }
    }
}

pub struct Tensor {
    /// Sequences, positions and columns.
    shape: [usize; 3],
    wanted_positions: Range<usize>,
    vocab: usize,
    element: Element,
    pub is_column_major: bool,
    pub is_big_endian: bool,
}

impl Tensor {
    pub fn new(dimensions: &[usize], element: Element, position: Option<Position>, vocab: Option<u32>) -> Result<Self> {
        let shape @ [_, positions, columns] = match *dimensions {
            [columns] => [1, 1, columns],
            [rows, columns] => [rows, 1, columns],
            [rows, positions, columns] => [rows, positions, columns],
            _ => bail!("the shape must have 1, 2 or 3 dimensions, not {}", dimensions.len()),
        };
        ensure!(!dimensions.contains(&0), "the shape {dimensions:?} holds no logits");
        let wanted_positions = match position {
            None => positions - 1..positions,
            Some(Position::All) => 0..positions,
            Some(Position::At(at)) => {
                ensure!(
                    dimensions.len() == 3,
                    "--position is for a 3-D tensor, and the shape is {dimensions:?}: use --row"
                );
                let index = usize::try_from(i128::from(at) + if at < 0 { positions as i128 } else { 0 });
                let Some(index) = index.ok().filter(|&index| index < positions) else {
                    bail!("--position is {at}, but must be from -{positions} to {}, or all", positions - 1);
                };
                index..index + 1
            }
        };
        let vocab = vocab.map_or(columns, |vocab| vocab as usize);
        ensure!(
            (1..=columns).contains(&vocab),
            "--vocab is {vocab}, but must be from 1 to {columns}, the number of columns"
        );
        ensure!(vocab <= MAX_VOCAB as usize, "the vocabulary: {vocab} is over the limit of {MAX_VOCAB}");
        Ok(Self { shape, wanted_positions, vocab, element, is_column_major: false, is_big_endian: false })
    }

    fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.element.size() as u64, |bytes, &size| bytes.saturating_mul(size as u64))
    }

    pub fn must_be_within(&self, present: u64) -> Result<()> {
        let needed = self.bytes();
        ensure!(needed <= present, "it is truncated: its shape needs {needed} bytes, and {present} follow");
        Ok(())
    }

    /// There is a row for each wanted position of each sequence. Only those that `choose` picks are converted.
    pub fn table(&self, data: &mut Bytes<impl Read>, choose: Choose<'_>) -> Result<Table> {
        let ([sequences, positions, columns], size) = (self.shape, self.element.size());
        let dtype = match self.element {
            Element::F16 => Dtype::F16,
            Element::Bf16 => Dtype::Bf16,
            Element::F32 | Element::F64 => Dtype::F32,
        };
        let each = self.wanted_positions.len();
        let count = u32::try_from(sequences * each).ok().context("it has 2^32 rows or more")?;
        let chosen = choose(Layout::new(dtype, count, self.vocab as u32))?;
        let count = chosen.as_ref().map_or(count as usize, Vec::len);
        // A row's own header takes as much as 16 logits.
        let logits = count as u64 * self.vocab.max(16) as u64;
        ensure!(
            logits <= MOST_LOGITS,
            "{count} rows of {} are over the limit of {MOST_LOGITS} logits: use --row",
            self.vocab
        );

        // Each row's first element. In column-major order its others lie a whole column apart.
        let start_of = |nth: usize| {
            let row = chosen.as_ref().map_or(nth, |rows| rows[nth] as usize);
            let (sequence, position) = (row / each, self.wanted_positions.start + row % each);
            if self.is_column_major {
                sequence + sequences * position
            } else {
                (sequence * positions + position) * columns
            }
        };
        let mut order = Vec::from_iter(0..count);
        order.sort_by_key(|&nth| start_of(nth));
        let (passes, run) = if self.is_column_major { (self.vocab, 1) } else { (1, self.vocab) };
        let (mut rows, mut bytes) = (vec![Vec::new(); count], vec![0; run * size]);
        for (pass, &nth) in (0..passes).flat_map(|pass| order.iter().map(move |nth| (pass, nth))) {
            data.read_at((start_of(nth) + pass * sequences * positions) as u64 * size as u64, &mut bytes)?;
            rows[nth].extend(bytes.chunks(size).map(|bytes| self.value(bytes)));
        }
        data.read_at(self.bytes(), &mut [])?;
        Ok(Table { dtype, rows })
    }

    fn value(&self, bytes: &[u8]) -> f32 {
        let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        self.element.value(if self.is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) })
    }
}
