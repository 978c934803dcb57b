// Starts a job's overlay: regroups its allowed-token mask by chunk, with no quad patched yet.
// import edits/overlay

// Eight words of one mask.
fn words_of(mask: MaskPlace, first: u32) -> array<u32, 8> {
    var loaded: array<u32, 8>;
    let last = mask.words.count - 1u;
    if first < mask.words.count && mask.is_in_buffer != 0u {
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            loaded[nth] = masks[mask.words.at + min(first + nth, last)];
        }
    } else if first < mask.words.count {
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            loaded[nth] = words[mask.words.at + min(first + nth, last)];
        }
    }
    // A mask bans whatever lies past its end, and no mask allows everything.
    let past_end = select(0u, 0xffffffffu, mask.words.at == NOWHERE);
    for (var nth = 0u; nth < 8u; nth++) { // unrolled
        loaded[nth] = select(past_end, loaded[nth], first + nth < mask.words.count);
    }
    return loaded;
}

// Eight words of what all the job's masks allow.
fn mask_words(job: Job, first: u32) -> array<u32, 8> {
    var allowed = words_of(job.mask, first);
    if job.more_masks.count != 0u {
        for (var at = job.more_masks.at; at < job.more_masks.at + 3u * job.more_masks.count; at += 3u) {
            let other = words_of(MaskPlace(List(words[at], words[at + 1u]), words[at + 2u]), first);
            for (var nth = 0u; nth < 8u; nth++) { // unrolled
                allowed[nth] &= other[nth];
            }
        }
    }
    return allowed;
}

fn nibbles(word: u32) -> vec4u {
    return (vec4(word) >> vec4(0u, 4u, 8u, 12u)) & vec4(15u);
}

// A mask word holds one quad of each of a block's eight chunks. A lane takes half a block: eight
// such words, which give each chunk one of its own two. Returns how many tokens they allow.
fn lay_mask(lane: u32, job: Job) -> u32 {
    var allowed = 0u;
    for (var half = lane; half < params.chunks / 4u; half += EDIT_LANES) {
        let loaded = mask_words(job, 8u * half);
        var front = vec4(0u);
        var back = vec4(0u);
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            let word = loaded[nth];
            allowed += countOneBits(extractBits(word, 0u, params.vocab - min(params.vocab, 32u * (8u * half + nth))));
            front |= nibbles(word) << vec4(4u * nth);
            back |= nibbles(word >> 16u) << vec4(4u * nth);
        }
        for (var chunk = 0u; chunk < 8u; chunk++) { // unrolled
            let overlay = overlay_at(job, half / 2u * WEAVE + chunk);
            atomicStore(&cells[overlay + OVERLAY_ALLOWED + half % 2u], select(front, back, chunk >= 4u)[chunk % 4u]);
            atomicStore(&cells[overlay + OVERLAY_PATCHED + half % 2u], 0u);
        }
    }
    return allowed;
}
