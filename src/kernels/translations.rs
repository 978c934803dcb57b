//! Each variant as wgpu 31 hands it to a driver, for other compilers to check. The options are those
//! of wgpu-hal's back ends, under the default run-time checks and this crate's pipeline options.

use std::path::PathBuf;

use naga::back::{hlsl, msl, pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ResourceBinding, ShaderStage};

use super::tests::parse;
use super::{Binding, Variant};

/// Vulkan without `robustBufferAccess2`, and Metal.
const CLAMPED: BoundsCheckPolicies = BoundsCheckPolicies {
    index: BoundsCheckPolicy::Restrict,
    buffer: BoundsCheckPolicy::Restrict,
    image_load: BoundsCheckPolicy::Restrict,
    binding_array: BoundsCheckPolicy::Unchecked,
};

fn place(binding: Binding) -> ResourceBinding {
    ResourceBinding { group: 0, binding: binding as u32 }
}

fn spirv(module: &Module, info: &ModuleInfo) -> Vec<u32> {
    let options = spv::Options {
        lang_version: (1, 3),
        bounds_check_policies: CLAMPED,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: true,
        ..Default::default()
    };
    let entry = spv::PipelineOptions { shader_stage: ShaderStage::Compute, entry_point: "main".into() };
    spv::write_vec(module, info, &options, Some(&entry)).unwrap()
}

fn metal(module: &Module, info: &ModuleInfo, bindings: &[Binding]) -> String {
    let target = |(slot, &binding): (u8, &Binding)| {
        (place(binding), msl::BindTarget { buffer: Some(slot), mutable: binding.is_written(), ..Default::default() })
    };
    let resources = msl::EntryPointResources {
        resources: (0..).zip(bindings).map(target).collect(),
        sizes_buffer: Some(bindings.len() as u8),
        ..Default::default()
    };
    let options = msl::Options {
        lang_version: (2, 4),
        per_entry_point_map: [("main".to_owned(), resources)].into(),
        fake_missing_bindings: false,
        bounds_check_policies: CLAMPED,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: true,
        ..Default::default()
    };
    let (text, translated) = msl::write_string(module, info, &options, &Default::default()).unwrap();
    assert!(translated.entry_point_names.iter().all(Result::is_ok));
    text
}

fn direct3d(module: &Module, info: &ModuleInfo, bindings: &[Binding], shader_model: hlsl::ShaderModel) -> String {
    let target =
        |(register, &binding): (u32, &Binding)| (place(binding), hlsl::BindTarget { register, ..Default::default() });
    let options = hlsl::Options {
        shader_model,
        binding_map: (1..).zip(bindings).map(target).collect(),
        fake_missing_bindings: false,
        special_constants_binding: Some(hlsl::BindTarget::default()),
        zero_initialize_workgroup_memory: false,
        restrict_indexing: true,
        force_loop_bounding: true,
        ..Default::default()
    };
    let mut text = String::new();
    let translated = hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, info, None).unwrap();
    assert!(translated.entry_point_names.iter().all(Result::is_ok));
    text
}

#[test]
#[ignore = "slow: set LOGIT_SAMPLER_SHADERS to a folder"]
fn every_variant_translates() {
    let folder = PathBuf::from(std::env::var_os("LOGIT_SAMPLER_SHADERS").expect("LOGIT_SAMPLER_SHADERS"));
    for variant in Variant::all() {
        let write = |kind: &str, extension: &str, bytes: &[u8]| {
            std::fs::create_dir_all(folder.join(kind)).unwrap();
            std::fs::write(folder.join(kind).join(variant.name()).with_extension(extension), bytes).unwrap();
        };
        let (module, bindings) = (parse(variant), variant.kernel.family().bindings());
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
        // This also drops whatever the entry point does not reach.
        let entry = Some((ShaderStage::Compute, "main"));
        let (module, info) = pipeline_constants::process_overrides(&module, &info, entry, &Default::default()).unwrap();
        write("webgpu", "wgsl", variant.source().as_bytes());
        write("vulkan", "spv", bytemuck::cast_slice(&spirv(&module, &info)));
        write("metal", "metal", metal(&module, &info, bindings).as_bytes());
        write("fxc", "hlsl", direct3d(&module, &info, bindings, hlsl::ShaderModel::V5_1).as_bytes());
        write("dxc", "hlsl", direct3d(&module, &info, bindings, hlsl::ShaderModel::V6_0).as_bytes());
    }
}
