//! Finds a model's files, in a folder or on the Hugging Face hub.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

/// The model that the example is written for.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// Where a model's files are on this computer.
#[derive(Debug)]
pub struct ModelFiles {
    pub config: PathBuf,
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
}

impl ModelFiles {
    /// Downloads whichever files of `owner/name` are not in the hub's cache yet.
    pub fn from_hub(id: &str) -> Result<Self> {
        Self::find(|file| hub_file(id, file))
    }

    /// Takes the files from a folder that is laid out as on the hub.
    pub fn from_folder(folder: &Path) -> Result<Self> {
        Self::find(|file| {
            let path = folder.join(file);
            ensure!(path.is_file(), "there is no {file} in {}", folder.display());
            Ok(path)
        })
    }

    fn find(path_of: impl Fn(&str) -> Result<PathBuf>) -> Result<Self> {
        Ok(Self {
            config: path_of("config.json")?,
            tokenizer: path_of("tokenizer.json")?,
            weights: path_of("model.safetensors")?,
        })
    }
}

/// One file of `owner/name`, from the hub's cache if it is there.
pub fn hub_file(id: &str, file: &str) -> Result<PathBuf> {
    let (owner, name) = id.split_once('/').with_context(|| format!("the model is {id}, but must be owner/name"))?;
    let repository = hf_hub::HFClientSync::new()?.model(owner, name);
    let download = |cached| repository.download_file().filename(file).local_files_only(cached).send();
    download(true).or_else(|_| download(false)).map_err(|error| anyhow!("cannot get {file} of {id}: {error}"))
}

/// Reads a file and parses it, so that an error in either names the file.
pub fn parse_file<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = std::fs::read(path).map_err(anyhow::Error::from);
    bytes.and_then(|bytes| parse(&bytes)).with_context(|| format!("cannot load {}", path.display()))
}
