use std::sync::LazyLock;

use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::*;

pub(super) fn parse(variant: Variant) -> naga::Module {
    let source = variant.source();
    naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{}: {}", variant.name(), error.emit_to_string(&source)))
}

fn parsed() -> &'static [(Variant, naga::Module)] {
    static PARSED: LazyLock<Vec<(Variant, naga::Module)>> =
        LazyLock::new(|| Variant::all().into_iter().map(|variant| (variant, parse(variant))).collect());
    &PARSED
}

#[test]
fn no_line_of_a_shader_is_wider_than_rustfmt_allows() {
    let entries = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for file in entries(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders")).flat_map(entries) {
        let source = std::fs::read_to_string(&file).unwrap();
        assert_eq!(source.lines().find(|line| line.len() > 120), None, "{}", file.display());
    }
}

#[test]
fn every_variant_is_valid_with_no_capability_and_fits_its_bind_group() {
    for (variant, module) in parsed() {
        let name = variant.name();
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty())
            .validate(module)
            .unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&variant.source())));

        let mut workgroup_bytes = 0;
        for (handle, global) in module.global_variables.iter() {
            if info.get_entry_point(0)[handle].is_empty() {
                continue;
            }
            if let Some(slot) = &global.binding {
                let binding =
                    variant.kernel.family().bindings().iter().find(|&&binding| binding as u32 == slot.binding);
                let binding = binding.unwrap_or_else(|| panic!("{name} uses {:?}", global.name));
                assert_eq!(
                    global.name.as_deref().unwrap().replace("cells", "scratch").replace('_', ""),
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
fn records_are_as_large_in_wgsl_as_in_rust() {
    let module = parse(Variant::new(Kernel::Sequence, None, Switches::NONE));
    for &(name, size) in records::SIZES {
        let (_, found) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
        assert_eq!(found.inner.size(module.to_ctx()) as usize, size, "{name}");
    }
}

/// Or a batch within a reservation would have to compile.
#[test]
fn a_form_with_more_switches_covers_one_with_fewer() {
    let loader = Some(Loader { dtype: crate::Dtype::F32, aligned: true });
    let singles = Vec::from_iter(Switches::subsets().filter(|own| own.named().filter(|&(_, on)| on).count() == 1));
    for &kernel in Kernel::ALL {
        for (fewer, &one) in Switches::subsets().flat_map(|fewer| singles.iter().map(move |one| (fewer, one))) {
            let [lean, full] = [fewer, fewer | one].map(|switches| Variant::new(kernel, loader, switches));
            assert!(one == Switches::GUIDES || full.covers(lean), "{} lacks some of {}", full.name(), lean.name());
        }
    }
}

#[test]
fn code_that_is_switched_off_is_not_in_the_source() {
    let calls = |switches| {
        let source = Variant::new(Kernel::Select, None, switches).source();
        ["= shortlist(", "= estimate_bracket("].map(|call| source.contains(call))
    };
    assert_eq!(calls(Switches::NONE), [false, false]);
    assert_eq!(calls(Switches::LISTS), [true, false]);
    assert_eq!(calls(Switches::BRACKETS), [false, true]);
}

/// The first workgroup variable through which one lane could pass a plain value to the others.
/// Apple's compiler may move the load of such a value above the barrier.
fn plain_broadcast(module: &naga::Module) -> Option<String> {
    use naga::{Expression, TypeInner};

    fn is_atomic(module: &naga::Module, ty: naga::Handle<naga::Type>) -> bool {
        match &module.types[ty].inner {
            TypeInner::Array { base, .. } => is_atomic(module, *base),
            TypeInner::Struct { members, .. } => members.iter().all(|member| is_atomic(module, member.ty)),
            inner => matches!(inner, TypeInner::Atomic(_)),
        }
    }
    let functions = || module.functions.iter().map(|(_, function)| function).chain([&module.entry_points[0].function]);
    let has_fixed_index = |global| {
        functions().any(|function| {
            let is_global = |base| function.expressions[base] == Expression::GlobalVariable(global);
            function.expressions.iter().any(|(_, expression)| match *expression {
                Expression::AccessIndex { base, .. } | Expression::Load { pointer: base } => is_global(base),
                _ => false,
            })
        })
    };
    let (_, found) = module.global_variables.iter().find(|&(handle, global)| {
        let is_array = matches!(module.types[global.ty].inner, TypeInner::Array { .. });
        global.space == naga::AddressSpace::WorkGroup
            && !is_atomic(module, global.ty)
            && (!is_array || has_fixed_index(handle))
    })?;
    found.name.clone()
}

#[test]
fn workgroups_broadcast_only_through_atomics() {
    for (ty, place) in [("u32", "shared_value"), ("array<u32, 4>", "shared_value[0]")] {
        let source = format!(
            "var<workgroup> shared_value: {ty};
            @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) lane: u32) {{
                if lane == 0u {{ {place} = 1u; }}
                _ = workgroupUniformLoad(&{place});
            }}"
        );
        assert!(plain_broadcast(&naga::front::wgsl::parse_str(&source).unwrap()).is_some(), "{ty}");
    }
    for (variant, module) in parsed() {
        assert_eq!(plain_broadcast(module), None, "{}", variant.name());
    }
}

fn all_statements(block: &naga::Block) -> Vec<&naga::Statement> {
    use naga::Statement::{Block, If, Loop, Switch};

    let inner = block.iter().flat_map(|statement| match statement {
        Block(block) => vec![block],
        If { accept, reject, .. } => vec![accept, reject],
        Loop { body, continuing, .. } => vec![body, continuing],
        Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        _ => vec![],
    });
    block.iter().chain(inner.flat_map(all_statements)).collect()
}

fn has_barrier(module: &naga::Module, function: &naga::Function) -> bool {
    all_statements(&function.body).into_iter().any(|statement| match *statement {
        naga::Statement::Call { function, .. } => has_barrier(module, &module.functions[function]),
        naga::Statement::ControlBarrier(_) | naga::Statement::WorkGroupUniformLoad { .. } => true,
        _ => false,
    })
}

/// The first function that has a barrier and several exits. FXC takes its result to be perhaps
/// uninitialised, and rejects any barrier that depends on it. A `Conclusion` steers none.
fn early_exit(module: &naga::Module) -> Option<String> {
    let (_, found) = module.functions.iter().find(|(_, function)| {
        let statements = all_statements(&function.body);
        let exits = statements.iter().filter(|statement| matches!(statement, naga::Statement::Return { .. }));
        let may_steer = |result: &naga::FunctionResult| module.types[result.ty].name.as_deref() != Some("Conclusion");
        exits.count() > 1 && function.result.as_ref().is_some_and(may_steer) && has_barrier(module, function)
    })?;
    found.name.clone()
}

#[test]
fn what_may_steer_a_barrier_leaves_by_one_exit() {
    let source = "fn wait() { workgroupBarrier(); }
        fn count(k: u32) -> u32 { if k == 0u { return 1u; } wait(); return k; }";
    assert_eq!(early_exit(&naga::front::wgsl::parse_str(source).unwrap()).as_deref(), Some("count"));
    for (variant, module) in parsed() {
        assert_eq!(early_exit(module), None, "{}", variant.name());
    }
}
