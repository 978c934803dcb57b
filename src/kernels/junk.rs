//! For tests: kernels that start with junk in their workgroup memory, as they do on a GPU. A software
//! driver tends to leave zeros there, or the last workgroup's own values.

use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, ArraySize, Handle, Module, Type, TypeInner};

/// From step to step it is all ones, any bits, or small numbers that could pass for counts.
const JUNK: &str = "fn junk(ix: u32) -> u32 {
    let bits = (ix + params.stamp) * 0x9e3779b1u;
    return select(select(bits, (bits >> 26u) + 1u, params.stamp % 3u == 1u), 0xffffffffu, params.stamp % 3u == 0u);
}";

fn fill(module: &Module, place: &str, ty: Handle<Type>, depth: u32) -> String {
    let junk = format!("junk(i{depth} + {}u)", place.len());
    match &module.types[ty].inner {
        TypeInner::Atomic(_) => format!("atomicStore(&{place}, {junk});"),
        TypeInner::Scalar(_) => format!("{place} = {junk};"),
        TypeInner::Vector { size, .. } => format!("{place} = vec{}({junk});", *size as u8),
        TypeInner::Struct { members, .. } => members
            .iter()
            .map(|member| fill(module, &format!("{place}.{}", member.name.as_deref().unwrap()), member.ty, depth))
            .collect(),
        TypeInner::Array { base, size: ArraySize::Constant(size), .. } => {
            let ix = format!("i{}", depth + 1);
            let body = fill(module, &format!("{place}[{ix}]"), *base, depth + 1);
            let (first, stride) = if depth == 0 { ("lane", "LANES") } else { ("0u", "1u") };
            format!("for (var {ix} = {first}; {ix} < {size}u; {ix} += {stride}) {{ {body} }}")
        }
        other => unimplemented!("{other:?}"),
    }
}

pub fn with_junk(source: &str) -> String {
    let module = naga::front::wgsl::parse_str(source).unwrap();
    let info = Validator::new(ValidationFlags::empty(), Capabilities::empty()).validate(&module).unwrap();
    let used = module.global_variables.iter().filter(|&(handle, global)| {
        global.space == AddressSpace::WorkGroup && !info.get_entry_point(0)[handle].is_empty()
    });
    let fills: String = used.map(|(_, global)| fill(&module, global.name.as_deref().unwrap(), global.ty, 0)).collect();
    if fills.is_empty() {
        return source.to_owned();
    }
    let main = source.find("fn main(").unwrap();
    let (head, body) = source.split_at(main + source[main..].find('{').unwrap() + 1);
    format!("{head} {{ let i0 = 0u; {fills} workgroupBarrier(); }} {body}\n{JUNK}")
}
