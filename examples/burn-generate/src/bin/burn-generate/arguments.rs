//! The command line.

use std::path::PathBuf;

use anyhow::{Result, bail};
use burn_generate::{DEFAULT_MODEL, ModelFiles, Prompt, chat, parse_file};
use clap::{Args, Parser};
use logit_sampler::Request;

/// Generates text on burn's wgpu back end, from logits that stay on the GPU.
#[derive(Debug, Parser)]
pub struct Arguments {
    /// The prompts, which run as one batch
    #[arg(required = true, value_name = "PROMPT")]
    prompts: Vec<String>,
    /// Continues each prompt as it is, without the chat template
    #[arg(long)]
    raw: bool,
    /// Constrains every output to the JSON schema in this file
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Ends every output at this text; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    stop: Vec<String>,
    /// Runs the batch again, sampling on the CPU after readback, and reports the sampling time of both
    #[arg(long)]
    pub compare_cpu: bool,
    /// Searches with this many beams, and prints each prompt's hypotheses with their scores
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(conflicts_with_all = ["schema", "compare_cpu", "temperature", "top_k", "top_p", "min_p", "seed"])]
    pub beams: Option<u32>,
    /// A model on the Hugging Face hub
    #[arg(long, value_name = "OWNER/NAME", default_value = DEFAULT_MODEL)]
    model: String,
    /// In place of the hub, a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, conflicts_with = "model")]
    folder: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Settings (one value for all prompts, or one for each: --top-k 40,0,5)")]
    settings: Settings,
}

#[derive(Debug, Args)]
struct Settings {
    /// The most tokens to generate
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "32")]
    max_tokens: Vec<u32>,
    /// Divides the logits; 0 is greedy
    #[arg(long, value_name = "T", value_delimiter = ',', default_value = "0.7", allow_hyphen_values = true)]
    temperature: Vec<f32>,
    /// Keeps this many of the likeliest tokens; 0 is off
    #[arg(long, value_name = "K", value_delimiter = ',', default_value = "0")]
    top_k: Vec<u32>,
    /// Keeps the fewest tokens whose probability reaches this; 1 is off
    #[arg(long, value_name = "P", value_delimiter = ',', default_value = "0.9")]
    top_p: Vec<f32>,
    /// Keeps the tokens at least this likely, relative to the likeliest; 0 is off
    #[arg(long, value_name = "P", value_delimiter = ',', default_value = "0")]
    min_p: Vec<f32>,
    /// Scales down the logits of the tokens in the prompt and the output; 1 is off
    #[arg(long, value_name = "X", value_delimiter = ',', default_value = "1")]
    repetition_penalty: Vec<f32>,
    /// Subtracted from a logit for each time that its token was output
    #[arg(long, value_name = "X", value_delimiter = ',', default_value = "0", allow_hyphen_values = true)]
    frequency_penalty: Vec<f32>,
    /// Subtracted from a logit if its token was output at all
    #[arg(long, value_name = "X", value_delimiter = ',', default_value = "0", allow_hyphen_values = true)]
    presence_penalty: Vec<f32>,
    /// DRY's multiplier, against tokens that would extend a repetition; 0 is off
    #[arg(long, value_name = "X", value_delimiter = ',', default_value = "0")]
    dry_multiplier: Vec<f32>,
    /// Makes the draws repeatable
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "0")]
    seed: Vec<u64>,
}

impl Arguments {
    pub fn headings(&self) -> &[String] {
        &self.prompts
    }

    pub fn prompts(&self) -> Result<Vec<Prompt>> {
        let prompt = |(index, text): (usize, &String)| {
            let request = self.settings.request(index, self.prompts.len())?;
            let request =
                self.beams.into_iter().fold(request, |own, beams| own.beams(beams).temperature(1.0).top_p(1.0));
            Ok(Prompt { text: if self.raw { text.clone() } else { chat(text) }, stop: self.stop.clone(), request })
        };
        self.prompts.iter().enumerate().map(prompt).collect()
    }

    pub fn schema(&self) -> Result<Option<serde_json::Value>> {
        self.schema.as_ref().map(|path| parse_file(path, |json| Ok(serde_json::from_slice(json)?))).transpose()
    }

    pub fn model_files(&self) -> Result<ModelFiles> {
        match &self.folder {
            Some(folder) => ModelFiles::from_folder(folder),
            None => ModelFiles::from_hub(&self.model),
        }
    }
}

impl Settings {
    fn request(&self, index: usize, prompts: usize) -> Result<Request> {
        let row = Row { index, prompts };
        Ok(Request::default()
            .max_tokens(row.pick("max-tokens", &self.max_tokens)?)
            .temperature(row.pick("temperature", &self.temperature)?)
            .top_k(row.pick("top-k", &self.top_k)?)
            .top_p(row.pick("top-p", &self.top_p)?)
            .min_p(row.pick("min-p", &self.min_p)?)
            .repetition_penalty(row.pick("repetition-penalty", &self.repetition_penalty)?)
            .frequency_penalty(row.pick("frequency-penalty", &self.frequency_penalty)?)
            .presence_penalty(row.pick("presence-penalty", &self.presence_penalty)?)
            .dry_multiplier(row.pick("dry-multiplier", &self.dry_multiplier)?)
            .seed(row.pick("seed", &self.seed)?))
    }
}

struct Row {
    index: usize,
    prompts: usize,
}

impl Row {
    fn pick<T: Copy>(&self, flag: &str, values: &[T]) -> Result<T> {
        match values.len() {
            1 => Ok(values[0]),
            count if count == self.prompts => Ok(values[self.index]),
            count => bail!("--{flag} has {count} values, but must have one, or one per prompt ({})", self.prompts),
        }
    }
}
