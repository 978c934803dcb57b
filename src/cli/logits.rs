//! Reads logits from a `.npy` or `.safetensors` file, or from the command line.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use logit_sampler::Dtype;
use logit_sampler::limits::MAX_VOCAB;
use logit_sampler::table::Table;

/// `vocab` leaves out the columns from there on.
pub fn read(source: &str, tensor: Option<&str>, vocab: Option<u32>) -> Result<Table> {
    let path = Path::new(source);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    ensure!(tensor.is_none() || extension == "safetensors", "--tensor is for .safetensors files, and {source} is none");
    match extension.as_str() {
        "npy" => read_npy(path, vocab),
        "safetensors" => read_safetensors(path, tensor, vocab),
        _ if path.exists() => Err(anyhow::anyhow!("its name must end in .npy or .safetensors")),
        _ => return parse_inline(source, vocab),
    }
    .with_context(|| format!("cannot read {source}"))
}

/// The rows of a tensor: of a 3-D one, each sequence's last position.
struct Shape {
    rows: usize,
    positions: usize,
    columns: usize,
    vocab: usize,
}

impl Shape {
    fn new(dimensions: &[usize], vocab: Option<u32>) -> Result<Self> {
        let (rows, positions, columns) = match *dimensions {
            [columns] => (1, 1, columns),
            [rows, columns] => (rows, 1, columns),
            [rows, positions, columns] => (rows, positions, columns),
            _ => bail!("the shape {dimensions:?} must have 1, 2 or 3 dimensions"),
        };
        ensure!(!dimensions.contains(&0), "the shape {dimensions:?} holds no logits");
        let vocab = vocab.map_or(columns, |vocab| vocab as usize);
        ensure!(
            (1..=columns).contains(&vocab),
            "--vocab is {vocab}, but must be from 1 to {columns}, the number of columns"
        );
        ensure!(vocab <= MAX_VOCAB as usize, "the vocabulary: {vocab} is over the limit of {MAX_VOCAB}");
        Ok(Self { rows, positions, columns, vocab })
    }

    fn table<T: Copy>(&self, dtype: Dtype, values: &[T], column_major: bool, to_f32: fn(T) -> f32) -> Table {
        let Self { rows, positions, columns, vocab } = *self;
        let index = |row: usize, column: usize| match column_major {
            true => row + rows * (positions - 1 + positions * column),
            false => (row * positions + positions - 1) * columns + column,
        };
        Table {
            dtype,
            rows: (0..rows).map(|row| (0..vocab).map(|column| to_f32(values[index(row, column)])).collect()).collect(),
        }
    }
}

/// A finite value stays finite, since infinities have meanings of their own.
pub fn narrow(value: f64) -> f32 {
    if value.is_finite() { (value as f32).clamp(f32::MIN, f32::MAX) } else { value as f32 }
}

fn read_npy(path: &Path, vocab: Option<u32>) -> Result<Table> {
    let mut reader = BufReader::new(File::open(path)?);
    // npyz would allocate whatever length the header claims for itself.
    if let [0x93, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] = *reader.fill_buf()? {
        let length = u32::from_le_bytes([a, b, c, d]);
        ensure!(length <= u16::MAX.into(), "its .npy header claims to be {length} bytes long");
    }
    let header = npyz::NpyHeader::from_reader(&mut reader).context("its .npy header is damaged")?;
    let shape = Shape::new(&header.shape().iter().map(|&size| size as usize).collect::<Vec<_>>(), vocab)?;
    let element = match header.dtype() {
        npyz::DType::Plain(plain) if plain.type_char() == npyz::TypeChar::Float && plain.size_field() <= 8 => {
            plain.size_field()
        }
        other => bail!("it holds {}, not f16, f32 or f64", other.descr()),
    };
    let present = reader.get_ref().metadata()?.len().saturating_sub(reader.stream_position()?);
    let claimed = header.shape().iter().fold(element, |bytes, &size| bytes.saturating_mul(size));
    ensure!(
        claimed <= present,
        "it is truncated: the shape {:?} needs {claimed} bytes, and {present} follow the header",
        header.shape()
    );

    let column_major = header.order() == npyz::Order::Fortran;
    let file = npyz::NpyFile::with_header(header, reader);
    Ok(match element {
        2 => shape.table(Dtype::F16, &file.into_vec()?, column_major, f16::to_f32),
        4 => shape.table(Dtype::F32, &file.into_vec()?, column_major, |value: f32| value),
        _ => shape.table(Dtype::F32, &file.into_vec()?, column_major, narrow),
    })
}

fn read_safetensors(path: &Path, name: Option<&str>, vocab: Option<u32>) -> Result<Table> {
    use bytemuck::pod_collect_to_vec as values;

    let bytes = std::fs::read(path)?;
    let file = safetensors::SafeTensors::deserialize(&bytes).context("it is truncated or damaged")?;
    let mut names = file.names();
    names.sort_unstable();
    let tensor = match (name, &names[..]) {
        (Some(name), _) | (None, &[name]) => {
            file.tensor(name).ok().with_context(|| format!("it has no tensor {name:?}, only {names:?}"))?
        }
        (None, _) => bail!("it holds {} tensors; choose one of {names:?} with --tensor", names.len()),
    };
    let (shape, data) = (Shape::new(tensor.shape(), vocab)?, tensor.data());
    Ok(match tensor.dtype() {
        safetensors::Dtype::F16 => shape.table(Dtype::F16, &values(data), false, f16::to_f32),
        safetensors::Dtype::BF16 => shape.table(Dtype::Bf16, &values(data), false, bf16::to_f32),
        safetensors::Dtype::F32 => shape.table(Dtype::F32, &values(data), false, |value: f32| value),
        safetensors::Dtype::F64 => shape.table(Dtype::F32, &values(data), false, narrow),
        other => bail!("it holds {other}, not F16, BF16, F32 or F64"),
    })
}

/// Numbers between commas or spaces. A semicolon or a closing bracket ends a row.
fn parse_inline(text: &str, vocab: Option<u32>) -> Result<Table> {
    let number = |word: &str| {
        word.parse::<f64>()
            .ok()
            .with_context(|| format!("{word:?} is neither a number nor a .npy or .safetensors file"))
    };
    let row =
        |row: &str| row.split([',', '[', ' ', '\t', '\r', '\n']).filter(|word| !word.is_empty()).map(number).collect();
    let mut rows: Vec<Vec<f64>> = text.split([';', ']']).map(row).collect::<Result<_>>()?;
    rows.retain(|row| !row.is_empty());
    let columns = rows.first().context("no logits were given")?.len();
    if let Some(ragged) = rows.iter().position(|row| row.len() != columns) {
        bail!("row {ragged} has {} logits, but row 0 has {columns}", rows[ragged].len());
    }
    Ok(Shape::new(&[rows.len(), columns], vocab)?.table(Dtype::F32, &rows.concat(), false, narrow))
}
