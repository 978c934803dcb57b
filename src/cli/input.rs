//! What `sample`, `explain` and `search` all take: logits, requests and names.

use anyhow::{Context, Result, ensure};
use logit_sampler::table::Table;
use logit_sampler::{Request, Sample, Status, reference};

use crate::names::{self, Names};
use crate::requests::{self, Requests};
use crate::session::Session;
use crate::{adapters, logits, text};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A .npy, .npz or .safetensors file, or numbers such as "1.2,-0.5,3; 0,0,1"
    #[arg(allow_hyphen_values = true)]
    logits: String,
    #[command(flatten)]
    choice: logits::Choice,
    /// Columns from N on are padding
    #[arg(long, value_name = "N")]
    vocab: Option<u32>,
    /// The draft model's rows, for requests with draft tokens
    #[arg(long, value_name = "LOGITS", allow_hyphen_values = true)]
    draft_logits: Option<String>,
    /// Or the distributions that the drafts were drawn from
    #[arg(long, value_name = "ROWS", conflicts_with = "draft_logits")]
    draft_probabilities: Option<String>,
    #[command(flatten)]
    names: names::Arguments,
    #[command(flatten)]
    requests: requests::Arguments,
}

pub struct Input {
    pub table: Table,
    /// With whether they are probabilities.
    draft_rows: Option<(Table, bool)>,
    pub names: Names,
    pub requests: Requests,
}

impl Input {
    pub fn read(arguments: &Arguments) -> Result<Self> {
        let input = Self::with(arguments, false)?;
        ensure!(!input.requests.has_beams, "beams make a search: run `search`, or give --beams 0");
        Ok(input)
    }

    /// The requests may be searches.
    pub fn read_searches(arguments: &Arguments) -> Result<Self> {
        Self::with(arguments, true)
    }

    fn with(arguments: &Arguments, searches: bool) -> Result<Self> {
        let table = logits::read(&arguments.logits, &arguments.choice, arguments.vocab)?;
        let layout = table.layout();
        let mut draft_rows = None;
        if let Some(source) = arguments.draft_logits.as_ref().or(arguments.draft_probabilities.as_ref()) {
            let rows = logits::read(source, &arguments.choice.without_name(), arguments.vocab)?;
            let (own, target) = (rows.layout().vocab, layout.vocab);
            ensure!(
                own == target,
                "the draft's rows have {own} tokens, and the target's {target}: cut both with --vocab"
            );
            draft_rows = Some((rows, arguments.draft_probabilities.is_some()));
        }
        let names = Names::new(&arguments.names, layout.vocab)?;
        let draft_count = draft_rows.as_ref().map(|(rows, _)| rows.layout().rows);
        Ok(Self {
            requests: Requests::new(&arguments.requests, layout, draft_count, &names, searches)?,
            table,
            draft_rows,
            names,
        })
    }

    pub fn session(&self, adapter: Option<&str>) -> Result<Session> {
        let draft_rows = self.draft_rows.as_ref().map(|(rows, are_probabilities)| (rows, *are_probabilities));
        let session = Session::with_draft_rows(&adapters::open(adapter)?, &self.table, draft_rows)?;
        if !self.requests.has_beams {
            for (index, entry) in self.requests.iter().enumerate() {
                session.must_fit(&entry?.0).with_context(|| self.requests.place(index))?;
            }
        }
        Ok(session)
    }

    /// For a command that does not ask [`ends_a_stop_string`](Self::ends_a_stop_string), or cannot.
    pub fn pass_over_stop_strings(&self) {
        if self.requests.stop_strings.is_some() {
            text::warn("the config's stop strings are passed over: only `sample` matches them, given --tokenizer");
        }
    }

    /// Whether the output, with the sample's tokens, holds one of the config's.
    pub fn ends_a_stop_string(&self, request: &Request, sample: &Sample) -> bool {
        let Some((stops, spellings)) = self.requests.stop_strings.as_ref().zip(self.names.spellings()) else {
            return false;
        };
        let (mut stops, output) = (stops.clone(), request.output.iter().copied().chain(sample.tokens()));
        output.filter_map(|token| spellings.get(token as usize)).any(|bytes| stops.push(bytes).stop.is_some())
    }

    /// The first NaN that the request does not mask or ban, in the row that failed.
    pub fn nan_token(&self, request: &Request, sample: &Sample) -> Option<names::Token> {
        let position = sample.positions().last()? as usize;
        let mut there = (sample.status == Status::Nan).then(|| request.clone())?;
        there.mask = there.draft.take().and_then(|draft| draft.masks.into_iter().nth(position)).or(there.mask);
        there.output.extend(sample.tokens());
        there.xtc_uniforms.truncate(1);
        let edited = reference::distribution(&self.table.rows_of(request, position as u32), &there).ok()?.logits;
        edited.iter().position(|logit| logit.is_nan()).map(|id| self.names.token(id as u32))
    }
}
