//! Requests from a config, then the flags, then each entry of a requests file.
//!
//! They are kept as settings and made when they are wanted, since a request can be far larger than
//! its text.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use logit_sampler::limits::MAX_REQUESTS;
use logit_sampler::settings::{Config, Reader, Settings};
use logit_sampler::{Engine, Error, Layout, Request, StopStrings, inspect};
use serde::{Deserialize, Serialize};

use crate::flags::Flags;
use crate::names::Names;
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A generation_config.json, or the body of a request to a server, or the one and then the other; flags go before them
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Whose order, defaults and meaning: transformers, openai, vllm, llama.cpp, ollama or sglang [default: by the config's keys]
    #[arg(long, value_name = "NAME")]
    engine: Option<Engine>,
    /// JSON Lines or a JSON array of requests, or - for standard input; flags fill in what they leave out
    #[arg(long, value_name = "FILE")]
    requests: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Arguments {
    pub fn are_given(&self) -> bool {
        !self.config.is_empty() || self.engine.is_some() || self.requests.is_some() || !self.flags.0.is_empty()
    }

    fn config(&self) -> Result<Option<Config>> {
        let Some((path, models)) = self.config.split_last() else {
            return Ok(self.engine.map(|engine| Config::from_json("{}", Some(engine))).transpose()?);
        };
        ensure!(
            models.len() <= 1,
            "--config is given {} times: give a model's file and then a body",
            self.config.len()
        );
        let is_models = path.ends_with("generation_config.json");
        ensure!(models.is_empty() || !is_models, "--config takes the model's file first, and then the body");
        let text = text::read(path)?;
        let engine = self.engine.or(is_models.then_some(Engine::Transformers));
        let reader = Reader::new(engine).handling(["stop", "stop_strings"]);
        let mut config = reader.read(&text).with_context(|| text::name_of(path))?;
        if let [model] = models {
            config = config.above(&text::read(model)?).with_context(|| text::name_of(model))?;
        }
        for warning in config.warnings() {
            text::warn(format_args!("{}, read as {}: {warning}", text::name_of(path), config.engine()));
        }
        Ok(Some(config))
    }
}

/// The randomness that was chosen for a request, with which its draw can be replayed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Replay {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// Beside a given uniform, which may not come with a seed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub xtc_uniforms: Vec<f64>,
}

pub struct Requests {
    pub has_beams: bool,
    /// The config's, if it has any.
    pub stop_strings: Option<StopStrings>,
    config: Option<Config>,
    flags: Settings,
    /// With where each is in its file.
    entries: Option<Vec<(Place, Settings)>>,
    /// Without a file, the first row and how many each request reads.
    rows: (u32, u32),
    count: usize,
    layout: Layout,
    draft_rows: Option<u32>,
}

#[derive(Clone, Copy)]
struct Place(&'static str, usize);

impl Requests {
    /// Every request is checked here, so that bad input is refused before any output.
    pub fn new(arguments: &Arguments, layout: Layout, draft_rows: Option<u32>, names: &Names) -> Result<Self> {
        let config = arguments.config()?.map(|config| match names.spellings() {
            Some(tokens) => config.spelled(tokens),
            None => config,
        });
        let flags = Settings::deserialize(serde_json::Value::Object(arguments.flags.0.clone()))?;
        let stop_strings = config.as_ref().map(Config::stop_strings).transpose()?.filter(|stops| !stops.is_empty());
        let mut requests = Self {
            has_beams: false,
            stop_strings,
            config,
            flags,
            entries: None,
            rows: (0, 1),
            count: 1,
            layout,
            draft_rows,
        };
        requests.flags.request(layout.vocab)?;
        let file = arguments.requests.as_deref();
        let first = requests.settled(&Settings::default(), None);
        let in_config = || match arguments.config.last().map(|path| text::name_of(path)) {
            None => "the flags".to_owned(),
            Some(name) if arguments.flags.0.is_empty() => name,
            Some(name) => format!("{name} with the flags"),
        };

        if let Some(path) = file {
            let entries = read_entries(path)?;
            if entries.is_empty() {
                text::warn(format_args!("{} holds no request", text::name_of(path)));
            }
            for (Place(unit, number), settings) in &entries {
                let place = || format!("{}, {unit} {number}", text::name_of(path));
                // A fault that the flags have on their own is theirs, and not this entry's.
                let (request, _) = requests.settled(settings, None).map_err(|error| match &first {
                    Err(own) if own.to_string() == error.to_string() => error.context(in_config()),
                    _ => error.context(place()),
                })?;
                requests.has_beams |= request.beams > 0;
            }
            (requests.count, requests.entries) = (entries.len(), Some(entries));
        } else {
            let (first, _) = if !arguments.config.is_empty() { first.with_context(in_config)? } else { first? };
            requests.has_beams = first.beams > 0;
            requests.rows = (first.row, inspect::drafts(&first) + 1);
            if !arguments.flags.0.contains_key("row") {
                requests.count = ((layout.rows - first.row) / requests.rows.1) as usize;
                requests.get(requests.count - 1)?;
            }
            let filter = ["top_k", "top_p", "min_p"].into_iter().find(|&key| arguments.flags.0.contains_key(key));
            let is_left_greedy = first.temperature == 0.0
                && first.dynatemp_range == 0.0
                && !arguments.flags.0.contains_key("temperature");
            if let Some(filter) = filter.filter(|_| is_left_greedy) {
                text::warn(format_args!("the config is greedy: give --temperature for {filter} to matter"));
            }
            let penalises =
                first.repetition_penalty != 1.0 || first.frequency_penalty != 0.0 || first.presence_penalty != 0.0;
            if !arguments.config.is_empty() && penalises && first.prompt.is_empty() && first.output.is_empty() {
                text::warn("the penalties see no history: give its ids with --prompt and --output");
            }
        }
        Ok(requests)
    }

    /// In order. `None` is every row.
    pub fn used_rows(&self) -> Result<Option<Vec<u32>>> {
        if self.has_beams || (self.entries.is_none() && self.count > 1) {
            return Ok(None);
        }
        let mut used = BTreeSet::new();
        for entry in self.iter() {
            let (request, _) = entry?;
            let firsts = [request.row].into_iter().chain(request.guidance_row);
            used.extend(firsts.flat_map(|first| first..=first + inspect::drafts(&request)));
        }
        // A back end needs a row, even for no request.
        Ok(Some(if used.is_empty() { vec![0] } else { Vec::from_iter(used) }))
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Where a request came from, for an error.
    pub fn place(&self, index: usize) -> String {
        match self.entries.as_ref().map(|entries| entries[index].0) {
            Some(Place(unit, number)) => format!("the requests, {unit} {number}"),
            None => format!("the request for row {}", self.rows.0 + index as u32 * self.rows.1),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<(Request, Replay)>> {
        (0..self.count).map(|index| self.get(index))
    }

    fn get(&self, index: usize) -> Result<(Request, Replay)> {
        match &self.entries {
            Some(entries) => self.settled(&entries[index].1, None),
            None => self.settled(&Settings::default(), Some(self.rows.0 + index as u32 * self.rows.1)),
        }
    }

    fn settled(&self, own: &Settings, row: Option<u32>) -> Result<(Request, Replay)> {
        let Layout { vocab, rows, .. } = self.layout;
        let mut request = match &self.config {
            Some(config) => config.request(&[&self.flags, own], vocab)?,
            None => {
                self.flags.request(vocab).and_then(|mut request| own.apply(&mut request, vocab).map(|()| request))?
            }
        };
        request.row = row.unwrap_or(request.row);
        let drafts = inspect::drafts(&request);
        let within = |name: &str, first: u32, count: u32, rows: u32| {
            let reach = if count > 1 { format!(" and reads {count} rows") } else { String::new() };
            ensure!(
                u64::from(first) + u64::from(count) <= rows.into(),
                "{name} is {first}{reach}, but must be below {rows}, the number of rows"
            );
            Ok(())
        };
        within("row", request.row, drafts + 1, rows)?;
        request.guidance_row.map_or(Ok(()), |row| within("guidance_row", row, drafts + 1, rows))?;
        if let Some(draft) = request.draft.as_mut().filter(|_| drafts > 0) {
            ensure!(
                draft.row.is_none() || self.draft_rows.is_some(),
                "draft_row needs --draft-logits or --draft-probabilities"
            );
            if let Some(draft_rows) = self.draft_rows {
                within("draft_row", *draft.row.get_or_insert(request.row / (drafts + 1) * drafts), drafts, draft_rows)?;
            }
        }
        let replay = randomise(&mut request);
        match request.validate(vocab) {
            Err(Error::InvalidRequest { field, value, expected, .. }) => {
                Err(anyhow!("{field} is {value}, but must be {expected}"))
            }
            outcome => Ok(outcome.map(|()| (request, replay))?),
        }
    }
}

fn randomise(request: &mut Request) -> Replay {
    let (draws, tosses) = inspect::randomness(request);
    let tosses = tosses && request.xtc_uniforms.is_empty();
    let mut replay = Replay::default();
    match (request.seed, request.uniform) {
        (None, None) if draws || tosses => {
            // Every JSON reader holds 53 bits exactly.
            replay.seed = Some(rand::random::<u64>() >> 11);
            request.seed = replay.seed;
        }
        (None, Some(_)) if tosses => {
            replay.xtc_uniforms = (0..=inspect::drafts(request)).map(|_| rand::random()).collect();
            request.xtc_uniforms.clone_from(&replay.xtc_uniforms);
        }
        _ => {}
    }
    replay
}

fn read_entries(path: &Path) -> Result<Vec<(Place, Settings)>> {
    let (name, text) = (text::name_of(path), text::read(path)?);
    let within_limit = |count: usize| {
        ensure!(count <= MAX_REQUESTS as usize, "{name} has {count} requests, over the limit of {MAX_REQUESTS}");
        Ok(())
    };
    let placed = |place @ Place(unit, number), settings: Result<Settings, Error>| match settings {
        Ok(settings) => Ok((place, settings)),
        Err(Error::Syntax { column, message, .. }) if unit == "line" => {
            Err(anyhow!("{name}, line {number}: each line must be one JSON object, but at column {column}: {message}"))
        }
        Err(error @ Error::InvalidArgument { name: "a key", .. }) => {
            Err(anyhow!("{name}, {unit} {number}: {error}; --config reads another engine's file"))
        }
        Err(error) => Err(anyhow!("{name}, {unit} {number}: {error}")),
    };
    let lines = || (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    match lines().next().map(|(_, line)| line.trim()) {
        Some(first) if first.starts_with('[') => {
            let entries = Settings::from_json_array(&text).with_context(|| name.clone())?;
            within_limit(entries.len())?;
            (1..).zip(entries).map(|(number, settings)| placed(Place("request", number), settings)).collect()
        }
        // One object, over several lines.
        Some("{") => Ok(vec![placed(Place("request", 1), Settings::from_json(&text))?]),
        _ => {
            within_limit(lines().count())?;
            lines().map(|(number, line)| placed(Place("line", number), Settings::from_json(line))).collect()
        }
    }
}
