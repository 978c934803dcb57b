// For the kernels that hold a target's row beside a draft model's.
// import source/load_any

@group(0) @binding(2) var<storage> logits: array<u32>;

fn logit_word(source: Source, at: u32) -> u32 {
    if source.of_draft_model {
        return draft_rows[at];
    }
    return logits[at];
}
