//! One array in NumPy's format: a `.npy` file, or an entry of a `.npz`.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use logit_sampler::table::Table;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::Choice;
use super::tensor::{Element, Tensor};

const LONGEST_HEADER: usize = u16::MAX as usize;

/// npyz would allocate whatever length a header claims, and its parser's time doubles with each
/// level of brackets.
fn must_be_plain(start: &[u8]) -> Result<()> {
    let (length, rest) = match *start {
        [0x93, _, _, _, _, _, 1, _, a, b, ref rest @ ..] => (u16::from_le_bytes([a, b]).into(), rest),
        [0x93, _, _, _, _, _, _, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        _ => return Ok(()),
    };
    ensure!(length <= LONGEST_HEADER, "its .npy header claims to be {length} bytes long");
    let brackets = rest.iter().take(length).filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 4, "its .npy header has {brackets} opening brackets, and that of an array of floats has 2");
    Ok(())
}

pub fn read(mut reader: impl Read, choice: &Choice, vocab: Option<u32>) -> Result<Table> {
    let mut start = Vec::new();
    reader.by_ref().take(LONGEST_HEADER as u64 + 12).read_to_end(&mut start)?;
    must_be_plain(&start)?;
    let mut after_header = &start[..];
    let header = NpyHeader::from_reader(&mut after_header).context("its .npy header is damaged")?;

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

    // It grows as the bytes arrive, so a shape that lies costs nothing. One more byte reaches a zip's checksum.
    let (claimed, mut data) = (tensor.bytes(), Vec::new());
    after_header.chain(reader).take(claimed.saturating_add(1)).read_to_end(&mut data)?;
    let present = data.len() as u64;
    ensure!(
        claimed <= present,
        "it is truncated: the shape {shape:?} needs {claimed} bytes, and {present} follow the header"
    );
    Ok(tensor.table(&data))
}
