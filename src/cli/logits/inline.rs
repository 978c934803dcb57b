//! Logits on the command line: numbers between commas or spaces. A semicolon or a closing bracket ends
//! a row, and so does a line's end outside brackets.

use anyhow::{Context, Result, bail, ensure};
use logit_sampler::table::Table;

use super::bytes::Bytes;
use super::tensor::{Choose, Element, Position, Tensor};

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
    let parts = without_gaps(text, ',', "logit")?;
    let is_digit = |c: char| c.is_ascii_digit();
    let may_be_decimal = parts.windows(2).any(|pair| pair[0].ends_with(is_digit) && pair[1].starts_with(is_digit));
    ensure!(
        !may_be_decimal || parts.iter().all(|part| part.split_whitespace().count() <= 1),
        "it is ambiguous whether a comma parts two numbers or is a decimal point: use points, and one kind of separator"
    );
    parts.into_iter().flat_map(str::split_whitespace).map(number).collect()
}

/// How many rows each list of rows has, if the brackets are three deep.
fn positions_in(text: &str) -> Result<Option<usize>> {
    let (mut depth, mut counts) = (0, Vec::new());
    for bracket in text.matches(['[', ']']) {
        depth += if bracket == "[" { 1 } else { -1 };
        match (bracket, depth, counts.last_mut()) {
            ("[", 2, _) => counts.push(0),
            ("[", 3, Some(count)) => *count += 1,
            ("[", 4, _) => bail!("the shape must have 1, 2 or 3 dimensions, not more"),
            _ => {}
        }
    }
    ensure!(counts.iter().all(|&count| count == counts[0]), "its sequences have different numbers of positions");
    Ok(counts.first().copied().filter(|&count| count > 0))
}

/// NumPy wraps a long row inside its brackets, and saves a lone row as one number a line.
fn lines_of(part: &str) -> Vec<&str> {
    let is_one_number = |line: &str| line.split([',', ' ', '\t']).filter(|word| !word.is_empty()).count() <= 1;
    if part.contains('[') || part.lines().all(is_one_number) { vec![part] } else { part.lines().collect() }
}

pub fn parse(text: &str, position: Option<Position>, vocab: Option<u32>, choose: Choose<'_>) -> Result<Table> {
    let (text, mut rows) = (text.replace("\r\n", "\n").replace('\r', "\n"), Vec::new());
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
    let shape = match positions_in(&text)? {
        Some(positions) if rows.len() % positions != 0 => bail!("its sequences have different numbers of positions"),
        Some(positions) => vec![rows.len() / positions, positions, columns],
        None => vec![rows.len(), columns],
    };
    Tensor::new(&shape, Element::F64, position, vocab)?.table(&mut Bytes::in_place(&bytes), choose)
}
