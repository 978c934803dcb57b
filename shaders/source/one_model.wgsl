// import source/load_any

@group(0) @binding(2) var<storage> logits: array<u32>;

fn logit_word(source: Source, at: u32) -> u32 {
    return logits[at];
}
