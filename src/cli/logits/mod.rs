//! Reads logits from a file, or from the command line.

mod bytes;
mod inline;
mod npy;
mod tensor;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{BufReader, Cursor};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use logit_sampler::table::Table;
use memmap2::Mmap;
use tensor::{Choose, Element, Position, Tensor};

use crate::text;

/// Which part of a file to read.
#[derive(Clone, Default, clap::Args)]
pub struct Choice {
    /// The tensor to read, if a .npz or .safetensors file holds several [default: logits]
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    /// Of a 3-D tensor: a position, which may count back from -1, or all [default: -1]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    position: Option<Position>,
    /// What 16-bit integers are the bits of
    #[arg(long, value_name = "TYPE", value_parser = ["f16", "bf16"])]
    bits_of: Option<String>,
}

impl Choice {
    pub fn is_given(&self) -> bool {
        self.tensor.is_some() || self.position.is_some() || self.bits_of.is_some()
    }

    /// The same, for a second file, whose tensor need not have the same name.
    pub fn without_name(&self) -> Self {
        Self { tensor: None, ..self.clone() }
    }

    fn among<'a>(&'a self, mut names: Vec<&'a str>) -> Result<&'a str> {
        names.sort_unstable();
        let shown =
            || format!("{:?}{}", &names[..names.len().min(20)], if names.len() > 20 { " and more" } else { "" });
        match (self.tensor.as_deref(), &names[..]) {
            (Some(name), _) if !names.contains(&name) => bail!("it has no tensor {name:?}, only {}", shown()),
            (Some(name), _) | (None, &[name]) => Ok(name),
            (None, _) if names.contains(&"logits") => Ok("logits"),
            (None, _) => bail!("it holds {} tensors; choose one of {} with --tensor", names.len(), shown()),
        }
    }

    fn half_of_integers(&self, described: &str) -> Result<Element> {
        match self.bits_of.as_deref() {
            Some("f16") => Ok(Element::F16),
            Some(_) => Ok(Element::Bf16),
            None => {
                bail!("it holds {described}; if those are the bits of floats, say which with --bits-of f16 or bf16")
            }
        }
    }
}

/// `vocab` leaves out the columns from there on.
pub fn read(source: &str, choice: &Choice, vocab: Option<u32>) -> Result<Table> {
    read_some(source, choice, vocab, &mut |_| Ok(None))
}

/// An error of `choose` is not the file's, and comes back as it is.
pub fn read_some(source: &str, choice: &Choice, vocab: Option<u32>, choose: Choose<'_>) -> Result<Table> {
    let mut refusal = None;
    let choose =
        &mut |layout| choose(layout).map_err(|error| refusal.insert(error).to_string()).map_err(anyhow::Error::msg);
    let outcome = read_any(source, choice, vocab, choose);
    refusal.map_or(outcome, Err)
}

fn read_any(source: &str, choice: &Choice, vocab: Option<u32>, choose: Choose<'_>) -> Result<Table> {
    let path = Path::new(source);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_names = ["npz", "safetensors"].contains(&extension.as_str());
    ensure!(
        choice.tensor.is_none() || has_names,
        "--tensor is for .npz and .safetensors files, and {source:.80} is neither"
    );
    match extension.as_str() {
        "npy" => map(path).and_then(|file| npy::read(Bytes::in_place(&file), file.len() as u64, choice, vocab, choose)),
        "npz" => map(path).and_then(|file| read_npz(&file, choice, vocab, choose)),
        "safetensors" => map(path).and_then(|file| read_safetensors(&file, choice, vocab, choose)),
        _ if path.exists() => Err(anyhow::anyhow!("its name must end in .npy, .npz or .safetensors")),
        _ => return inline::parse(source, choice.position, vocab, choose),
    }
    .with_context(|| format!("cannot read {source}"))
}

/// Only the pages that are read take memory.
fn map(path: &Path) -> Result<Mmap> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.is_file(), "it is a directory or a pipe, and not a file");
    // SAFETY: nothing is kept that points into it. A file that is cut short meanwhile ends the program.
    let bytes = unsafe { Mmap::map(&file) }?;
    text::must_be_no_pointer(&bytes).map(|()| bytes)
}

fn read_npz(file: &[u8], choice: &Choice, vocab: Option<u32>, choose: Choose<'_>) -> Result<Table> {
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).context("it is truncated or damaged")?;
    let name = choice.among(archive.file_names().filter_map(|name| name.strip_suffix(".npy")).collect())?.to_owned();
    let entry = archive.by_name(&format!("{name}.npy"))?;
    let size = entry.size();
    npy::read(Bytes::streamed(BufReader::new(entry)), size, choice, vocab, choose)
        .with_context(|| format!("its tensor {name:?}"))
}

fn read_safetensors(bytes: &[u8], choice: &Choice, vocab: Option<u32>, choose: Choose<'_>) -> Result<Table> {
    use safetensors::Dtype;

    let file = safetensors::SafeTensors::deserialize(bytes).context("it is truncated or damaged")?;
    let view = file.tensor(choice.among(file.names())?)?;
    let element = match view.dtype() {
        Dtype::F16 => Element::F16,
        Dtype::BF16 => Element::Bf16,
        Dtype::F32 => Element::F32,
        Dtype::F64 => Element::F64,
        integers @ (Dtype::U16 | Dtype::I16) => choice.half_of_integers(&integers.to_string())?,
        other => bail!("it holds {other}, not F16, BF16, F32 or F64"),
    };
    Tensor::new(view.shape(), element, choice.position, vocab)?.table(&mut Bytes::in_place(view.data()), choose)
}
