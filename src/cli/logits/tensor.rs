//! From a tensor's bytes to rows of logits.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use half::{bf16, f16};
use logit_sampler::Dtype;
use logit_sampler::limits::MAX_VOCAB;
use logit_sampler::table::Table;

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

    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.element.size() as u64, |bytes, &size| bytes.saturating_mul(size as u64))
    }

    /// Its bytes are so many stretches, each with so many before the wanted positions, in them and after them.
    pub fn stretches(&self) -> (usize, [u64; 3]) {
        let ([sequences, positions, columns], wanted) = (self.shape, &self.wanted_positions);
        let (outer, inner) = if self.is_column_major { (columns, sequences) } else { (sequences, columns) };
        let bytes =
            |count: usize| (count as u64).saturating_mul(inner as u64).saturating_mul(self.element.size() as u64);
        (outer, [wanted.start, wanted.len(), positions - wanted.end].map(bytes))
    }

    /// The tensor of just those.
    pub fn only_wanted_positions(self) -> Self {
        let ([sequences, _, columns], positions) = (self.shape, self.wanted_positions.len());
        Self { shape: [sequences, positions, columns], wanted_positions: 0..positions, ..self }
    }

    /// A row for each wanted position of each sequence.
    pub fn table(&self, data: &[u8]) -> Table {
        let ([sequences, positions, columns], size) = (self.shape, self.element.size());
        let logit = |sequence: usize, position: usize, column: usize| {
            let index = match self.is_column_major {
                true => sequence + sequences * (position + positions * column),
                false => (sequence * positions + position) * columns + column,
            };
            let (bytes, push) =
                (data[index * size..][..size].iter(), |bits: u64, &byte: &u8| bits << 8 | u64::from(byte));
            self.element.value(if self.is_big_endian { bytes.fold(0, push) } else { bytes.rev().fold(0, push) })
        };
        let places =
            (0..sequences).flat_map(|sequence| self.wanted_positions.clone().map(move |position| (sequence, position)));
        let rows = places
            .map(|(sequence, position)| (0..self.vocab).map(|column| logit(sequence, position, column)).collect());
        let dtype = match self.element {
            Element::F16 => Dtype::F16,
            Element::Bf16 => Dtype::Bf16,
            Element::F32 | Element::F64 => Dtype::F32,
        };
        Table { dtype, rows: rows.collect() }
    }
}
