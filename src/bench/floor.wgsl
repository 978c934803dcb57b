// The benchmark's yardstick: reads a buffer once and takes maxima, with no barrier, no atomic and
// none of the care that sampling needs. LOADS, WIDTH and HALVES are prepended, and the benchmark
// keeps whichever shape runs fastest.

@group(0) @binding(0) var<storage> logits: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> maxima: array<f32>;

fn values(ix: u32) -> vec4f {
    let bits = logits[min(ix, arrayLength(&logits) - 1u)];
    if HALVES {
        // As bf16, which also orders f16.
        return max(bitcast<vec4f>(bits << vec4(16u)), bitcast<vec4f>(bits & vec4(0xffff0000u)));
    }
    return bitcast<vec4f>(bits);
}

@compute @workgroup_size(WIDTH)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let first = group.x * WIDTH * LOADS + lane;
    var best = vec4(-3e38);
    for (var i = 0u; i < LOADS; i += 4u) {
        let at = first + i * WIDTH;
        let front = max(values(at), values(at + WIDTH));
        best = max(best, max(front, max(values(at + 2u * WIDTH), values(at + 3u * WIDTH))));
    }
    maxima[group.x * WIDTH + lane] = max(max(best.x, best.y), max(best.z, best.w));
}
