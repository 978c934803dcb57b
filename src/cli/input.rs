//! What `sample`, `explain` and `search` all take: logits, requests and names.

use anyhow::{Context, Result, ensure};
use logit_sampler::table::Table;
use logit_sampler::{Mask, Request, Sample, Status, StopStrings, inspect, reference};

use crate::names::{self, Names};
use crate::requests::{self, Requests};
use crate::session::{Session, UsedRows};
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
    /// Only the rows that are used.
    table: Table,
    used: UsedRows,
    /// With whether they are probabilities.
    draft_rows: Option<(Table, bool)>,
    pub names: Names,
    pub requests: Requests,
}

impl Input {
    pub fn read(arguments: &Arguments) -> Result<Self> {
        let input = Self::read_searches(arguments)?;
        ensure!(!input.requests.has_beams, "beams make a search: run `search`, or give --beams 0");
        Ok(input)
    }

    /// The requests may be searches.
    pub fn read_searches(arguments: &Arguments) -> Result<Self> {
        let mut settled = None;
        let table = logits::read_some(&arguments.logits, &arguments.choice, arguments.vocab, &mut |layout| {
            let draft_rows = Self::draft_rows(arguments, layout.vocab)?;
            let names = Names::new(&arguments.names, layout.vocab)?;
            let draft_count = draft_rows.as_ref().map(|(rows, _)| rows.layout().rows);
            let requests = Requests::new(&arguments.requests, layout, draft_count, &names)?;
            let used = UsedRows(requests.used_rows()?);
            Ok(settled.insert((draft_rows, names, requests, used)).3.0.clone())
        })?;
        let (draft_rows, names, requests, used) = settled.expect("the rows were chosen");
        Ok(Self { table, used, draft_rows, names, requests })
    }

    fn draft_rows(arguments: &Arguments, vocab: u32) -> Result<Option<(Table, bool)>> {
        let Some(source) = arguments.draft_logits.as_ref().or(arguments.draft_probabilities.as_ref()) else {
            return Ok(None);
        };
        let rows = logits::read(source, &arguments.choice.without_name(), arguments.vocab)?;
        let own = rows.layout().vocab;
        ensure!(own == vocab, "the draft's rows have {own} tokens, and the target's {vocab}: cut both with --vocab");
        Ok(Some((rows, arguments.draft_probabilities.is_some())))
    }

    pub fn vocab(&self) -> u32 {
        self.table.layout().vocab
    }

    /// What the reference takes for a request, at the position after that many drafts.
    pub fn rows_of(&self, request: &Request, position: u32) -> Vec<f32> {
        self.table.rows_of(&self.used.placed(request), position)
    }

    pub fn session(&self, adapter: Option<&str>) -> Result<Session> {
        let draft_rows = self.draft_rows.as_ref().map(|(rows, are_probabilities)| (rows, *are_probabilities));
        let session = Session::of_some_rows(&adapters::open(adapter)?, &self.table, self.used.clone(), draft_rows)?;
        for (index, entry) in self.requests.iter().enumerate() {
            session.must_fit(&entry?.0).with_context(|| self.requests.place(index))?;
        }
        Ok(session)
    }

    /// For a command that does not ask for [`stop_strings`](Self::stop_strings), or cannot have them.
    pub fn pass_over_stop_strings(&self) {
        if self.requests.stop_strings.is_some() {
            text::warn(
                "the config's stop strings are passed over: `sample` and `search` match them, given --tokenizer",
            );
        }
    }

    /// The config's, with each token's bytes.
    pub fn stop_strings(&self) -> Option<(&StopStrings, &[Vec<u8>])> {
        self.requests.stop_strings.as_ref().zip(self.names.spellings())
    }

    /// Ends the sample where the request would have ended, were the stop strings among its stop sequences.
    pub fn obey_stop_strings(&self, request: &Request, sample: &mut Sample) {
        let Some((stops, spellings)) = self.stop_strings() else { return };
        // Of the output so far, only its last token can have ended it.
        let mut stops = stops.clone().min_tokens(request.min_tokens.max(request.output.len().saturating_sub(1) as u32));
        let bytes_of = |&token: &u32| spellings.get(token as usize).map_or(&[][..], Vec::as_slice);
        if request.output.iter().any(|token| stops.push(bytes_of(token)).stop.is_some()) {
            inspect::make_finished(sample);
        } else {
            stops.push_sample(sample, spellings);
        }
    }

    /// The first NaN that the request does not mask or ban, in the row that failed.
    pub fn nan_token(&self, request: &Request, sample: &Sample) -> Option<names::Token> {
        let position = sample.positions().last()? as usize;
        let mut there = (sample.status == Status::Nan).then(|| request.clone())?;
        if let Some(Mask::Words(words)) = there.draft.take().and_then(|draft| draft.masks.into_iter().nth(position)) {
            there.mask = Some(there.mask.map_or(Mask::Words(words.clone()), |own| own.within(&words)));
        }
        there.output.extend(sample.tokens());
        there.xtc_uniforms.truncate(1);
        let edited = reference::distribution(&self.rows_of(request, position as u32), &there).ok()?.logits;
        edited.iter().position(|logit| logit.is_nan()).map(|id| self.names.token(id as u32))
    }
}
