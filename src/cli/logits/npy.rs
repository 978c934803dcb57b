//! One array in NumPy's format: a `.npy` file, or an entry of a `.npz`.

use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use logit_sampler::table::Table;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::Choice;
use super::bytes::Bytes;
use super::tensor::{Choose, Element, Tensor};
use crate::text;

const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: usize = u16::MAX as usize;

fn take(reader: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(count as u64).read_to_end(&mut bytes).map(|_| bytes)
}

fn read_header(reader: &mut impl Read) -> Result<NpyHeader> {
    const DAMAGED: &str = "its .npy header is damaged";
    let start = take(reader, MAGIC.len() + 2)?;
    let Some(&[version @ 1..=3, _]) = start.strip_prefix(MAGIC) else {
        bail!("{DAMAGED}: it does not start as one does")
    };
    let length_bytes = take(reader, if version == 1 { 2 } else { 4 })?;
    let length = length_bytes.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte));
    // npyz would allocate whatever length a header claims, and its parser's time doubles with each level of brackets.
    ensure!(length <= LONGEST_HEADER, "its .npy header claims to be {length} bytes long");
    let text = take(reader, length)?;
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 4, "its .npy header has {brackets} opening brackets, and that of an array of floats has 2");
    NpyHeader::from_reader(&[start, length_bytes, text].concat()[..]).context(DAMAGED)
}

/// `size` is that of the whole file.
pub fn read(
    mut bytes: Bytes<impl Read>,
    size: u64,
    choice: &Choice,
    vocab: Option<u32>,
    choose: Choose<'_>,
) -> Result<Table> {
    let mut limited = bytes.reader.by_ref().take(size);
    let header = read_header(&mut limited)?;
    let present = limited.limit();
    let (dtype, described) = (header.dtype(), header.dtype().descr());
    let DType::Plain(plain) = dtype else { bail!("it holds {described}, not f16, bf16, f32 or f64") };
    let element = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Float, 2) => Element::F16,
        (TypeChar::Float, 4) => Element::F32,
        (TypeChar::Float, 8) => Element::F64,
        // ml_dtypes saves bfloat16 as two raw bytes.
        (TypeChar::RawData, 2) if choice.bits_of.is_none() => Element::Bf16,
        (TypeChar::RawData | TypeChar::Uint | TypeChar::Int, 2) => choice.half_of_integers(&described)?,
        _ => bail!("it holds {described}, not f16, bf16, f32 or f64"),
    };
    let shape = Vec::from_iter(header.shape().iter().map(|&size| size as usize));
    let mut tensor = Tensor::new(&shape, element, choice.position, vocab)?;
    tensor.is_column_major = header.order() == Order::Fortran;
    tensor.is_big_endian = plain.endianness() == Endianness::Big;

    tensor.must_be_within(present)?;
    let table = tensor.table(&mut bytes, choose)?;
    // This also reaches a zip's checksum.
    if take(&mut bytes.reader, MAGIC.len())? == MAGIC {
        text::warn("the file holds more than one array, and only the first is read");
    }
    Ok(table)
}
