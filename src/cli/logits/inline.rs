//! Logits on the command line: numbers between commas or spaces. A semicolon or a closing bracket ends
//! a row, and so does a line's end outside brackets.

use anyhow::{Context, Result, bail, ensure};
use logit_sampler::table::Table;

use super::tensor::{Element, Position, Tensor};

/// A separator may trail. Anywhere else, a gap would shift what comes after it.
fn without_gaps<'a>(text: &'a str, separator: char, what: &str) -> Result<Vec<&'a str>> {
    let parts = Vec::from_iter(text.trim().split_terminator(separator));
    match parts.iter().position(|part| part.trim().is_empty()) {
        Some(gap) => bail!("{what} {gap} is empty, which would shift those after it"),
        None => Ok(parts),
    }
}

fn row(text: &str) -> Result<Vec<f64>> {
    let number = |word: &str| {
        word.parse().ok().with_context(|| {
            format!("{:?} is neither a number nor a .npy, .npz or .safetensors file", format!("{word:.80}"))
        })
    };
    without_gaps(text, ',', "logit")?.into_iter().flat_map(str::split_whitespace).map(number).collect()
}

/// NumPy wraps a long row inside its brackets, and saves a lone row as one number a line.
fn lines_of(part: &str) -> Vec<&str> {
    let is_one_number = |line: &str| line.split([',', ' ', '\t']).filter(|word| !word.is_empty()).count() <= 1;
    if part.contains('[') || part.lines().all(is_one_number) { vec![part] } else { part.lines().collect() }
}

pub fn parse(text: &str, position: Option<Position>, vocab: Option<u32>) -> Result<Table> {
    let mut rows = Vec::new();
    let parts = without_gaps(text.trim_start_matches('\u{feff}'), ';', "row")?;
    for part in parts.into_iter().flat_map(lines_of) {
        for (index, piece) in part.split(']').enumerate() {
            let piece = piece.trim_start().strip_prefix(',').filter(|_| index > 0).unwrap_or(piece);
            // Nothing between two closing brackets is no row.
            if !piece.trim().is_empty() {
                rows.push(row(&piece.replace('[', " ")).with_context(|| format!("row {}", rows.len()))?);
            }
        }
    }
    let columns = rows.first().map_or(0, Vec::len);
    if let Some(ragged) = rows.iter().position(|row| row.len() != columns) {
        bail!("row {ragged} has {} logits, but row 0 has {columns}", rows[ragged].len());
    }
    ensure!(columns > 0, "no logits were given");
    let bytes: Vec<u8> = rows.iter().flatten().flat_map(|logit| logit.to_le_bytes()).collect();
    Ok(Tensor::new(&[rows.len(), columns], Element::F64, position, vocab)?.table(&bytes))
}
