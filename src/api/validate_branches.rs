//! The rules for requests that branch: trees of drafts, and beam searches.

use super::limits::{MAX_BEAM_DEPTH, MAX_SEARCH_TOKENS};
use super::validate::Rules;
use super::{EarlyStopping, Error, Lists, Request, Stage};

impl Rules {
    fn none_of(self, fields: &[(&'static str, bool)], expected: &str) -> Result<(), Error> {
        fields.iter().try_for_each(|&(field, is_given)| self.require(!is_given, field, "given", expected))
    }

    pub(super) fn tree(self, request: &Request) -> Result<(), Error> {
        let Some(tree) = request.tree() else { return Ok(()) };
        let (parents, tokens) = (tree.parents.len(), tree.tokens.count());
        self.require(
            parents == tokens as usize,
            "draft",
            format_args!("given {parents} parents"),
            format_args!("given one for each of its {tokens} tokens"),
        )?;
        for (node, parent) in (0..).zip(&tree.parents).filter_map(|(node, parent)| Some((node, (*parent)?))) {
            self.require(
                parent < node,
                "draft",
                format_args!("given {parent} as the parent of its token {node}"),
                "given parents that come before their children",
            )?;
        }
        self.require(tree.row.is_none(), "draft", "given a row", "without one as a tree, which needs no draft model")?;
        self.require(tree.uniforms.is_empty(), "draft", "given uniforms", "without them as a tree")?;
        let own_uniforms = [
            ("uniform", request.uniform.is_some()),
            ("xtc_uniforms", !request.xtc_uniforms.is_empty()),
            ("drafting", request.drafting.is_some()),
        ];
        self.none_of(&own_uniforms, "absent beside a tree, whose uniforms come from the seed")?;
        self.require(request.seed.is_some() || request.is_greedy(), "seed", "missing", "given beside a tree")
    }

    pub(super) fn search(self, request: &Request, lists: Lists<'_>, draws: bool) -> Result<(), Error> {
        let &Request { beams, length_penalty, temperature, .. } = request;
        if beams == 0 {
            let settings = [
                ("search", request.search.is_some()),
                ("length_penalty", length_penalty != 1.0),
                ("early_stopping", request.early_stopping != EarlyStopping::Heuristic),
                ("renormalize", request.renormalize),
                ("beam_masks", !request.beam_masks.is_empty()),
            ];
            return self.none_of(&settings, "absent unless beams is given");
        }
        self.require(draws, "beams", beams, "absent where only a distribution is wanted")?;
        self.require(request.max_tokens.is_some(), "max_tokens", "missing", "given beside beams")?;
        let (most, room) = (request.max_tokens.unwrap_or(0), request.search.map_or(u32::MAX, |search| search.room));
        let fits = (1..=MAX_SEARCH_TOKENS).contains(&most);
        self.require(fits, "max_tokens", most, format_args!("from 1 to {MAX_SEARCH_TOKENS} beside beams"))?;
        self.require(
            most <= room,
            "max_tokens",
            most,
            format_args!("at most {room}, the pool's capacity less the prompt"),
        )?;
        let created = request.search.map_or(beams, |search| search.beams);
        self.require(beams == created, "beams", beams, format_args!("{created}, as when the search was created"))?;
        let masks = request.beam_masks.len();
        self.require(
            [0, beams as usize].contains(&masks),
            "beam_masks",
            format_args!("{masks} long"),
            format_args!("{beams} long"),
        )?;
        let stops = [("stop_tokens", request.stop_tokens.len()), ("stop_sequences", request.stop_sequences.len())];
        let (longer, length) = stops[usize::from(stops[1].1 > stops[0].1)];
        self.require(
            request.beam_depth() <= MAX_BEAM_DEPTH,
            longer,
            format_args!("{length} long"),
            format_args!("shorter: beams, stop tokens and stop sequences may come to {MAX_BEAM_DEPTH}"),
        )?;

        self.require(temperature == 0.0 || temperature == 1.0, "temperature", temperature, "0 or 1 beside beams")?;
        for &stage in Stage::ALL.iter().filter(|&&stage| stage != Stage::Temperature) {
            self.require(!stage.is_on(request, u32::MAX), stage.field(), stage.setting(request), "off beside beams")?;
        }
        let others = [
            ("dynatemp_range", request.dynatemp_range > 0.0),
            ("mirostat_tau", request.mirostat_tau.is_some()),
            ("min_keep", request.min_keep > 1),
            ("forced_keep_logits", request.forced_keep_logits),
            ("bias_last", request.bias_last),
            ("adaptive_target", request.adaptive_target.is_some()),
            ("guidance_row", request.guidance().is_some()),
            ("draft", request.draft.is_some()),
            ("drafting", request.drafting.is_some()),
            ("top_logprobs", request.top_logprobs.is_some()),
            ("score", request.score.is_some()),
            ("sequence", request.sequence.is_some()),
            ("output", !lists.output.is_empty()),
            ("prompt", request.search.is_some() && !lists.prompt.is_empty()),
        ];
        self.none_of(&others, "absent beside a search")
    }
}
