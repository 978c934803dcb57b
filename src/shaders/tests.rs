use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::*;
use crate::records::{COUNTERS_BYTES, Job, Operation, Params, STATE_BYTES, Scale};

fn parse(variant: Variant) -> naga::Module {
    let source = variant.source();
    naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{}: {}", variant.name(), error.emit_to_string(&source)))
}

#[test]
fn every_variant_is_valid_with_no_capability_and_fits_its_bind_group() {
    for variant in Variant::all() {
        let (name, module) = (variant.name(), parse(variant));
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty())
            .validate(&module)
            .unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&variant.source())));

        let mut workgroup_bytes = 0;
        for (handle, global) in module.global_variables.iter() {
            if info.get_entry_point(0)[handle].is_empty() {
                continue;
            }
            if let Some(slot) = &global.binding {
                let binding = variant.family().bindings().iter().find(|&&binding| binding as u32 == slot.binding);
                let binding = binding.unwrap_or_else(|| panic!("{name} uses {:?}", global.name));
                assert_eq!(
                    global.name.as_deref().unwrap().replace("cells", "scratch"),
                    format!("{binding:?}").to_lowercase()
                );
                assert_eq!(global.space.access().contains(naga::StorageAccess::STORE), binding.is_written(), "{name}");
            } else {
                workgroup_bytes += module.types[global.ty].inner.size(module.to_ctx());
            }
        }
        assert!(workgroup_bytes <= 16_352, "{name} takes {workgroup_bytes} bytes of workgroup memory");
    }
}

#[test]
fn rust_structs_match_wgsl() {
    let module = parse(Variant::new(Kernel::Sequence, None, 0));
    let layout = |name: &str| {
        let (_, found) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
        let naga::TypeInner::Struct { members, span } = &found.inner else { panic!("{name} is no struct") };
        let fields: Vec<_> =
            members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize)).collect();
        (fields, *span as usize)
    };
    assert_eq!(layout("Params"), (Params::FIELDS.to_vec(), size_of::<Params>()));
    assert_eq!(layout("Scale"), (Scale::FIELDS.to_vec(), size_of::<Scale>()));
    assert_eq!(layout("Job"), (Job::FIELDS.to_vec(), size_of::<Job>()));
    assert_eq!(layout("Operation"), (Operation::FIELDS.to_vec(), size_of::<Operation>()));
    assert_eq!(layout("State").1 as u64, STATE_BYTES);
    assert_eq!(layout("Counters").1 as u64, COUNTERS_BYTES);
}

/// Writes each variant as WGSL, SPIR-V, MSL and HLSL, for other tools to check.
#[test]
#[ignore = "slow: set LOGIT_SAMPLER_SHADERS to a folder"]
fn every_variant_translates() {
    use naga::back::{hlsl, msl, spv};

    let folder = std::path::PathBuf::from(std::env::var_os("LOGIT_SAMPLER_SHADERS").expect("LOGIT_SAMPLER_SHADERS"));
    std::fs::create_dir_all(&folder).unwrap();
    for variant in Variant::all() {
        let write = |extension: &str, bytes: &[u8]| {
            std::fs::write(folder.join(variant.name()).with_extension(extension), bytes).unwrap()
        };
        let mut module = parse(variant);
        Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
        // As wgpu does, drop whatever the entry point does not reach.
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
        write("wgsl", variant.source().as_bytes());
        write("spv", bytemuck::cast_slice(&spv::write_vec(&module, &info, &Default::default(), None).unwrap()));

        let options = msl::Options { lang_version: (2, 0), ..Default::default() };
        let (metal, translated) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(translated.entry_point_names.iter().all(Result::is_ok), "{}", variant.name());
        write("metal", metal.as_bytes());

        let mut text = String::new();
        let translated =
            hlsl::Writer::new(&mut text, &Default::default(), &Default::default()).write(&module, &info, None).unwrap();
        assert!(translated.entry_point_names.iter().all(Result::is_ok), "{}", variant.name());
        write("hlsl", text.as_bytes());
    }
}
