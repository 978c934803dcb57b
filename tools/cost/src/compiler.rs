//! Compiles WGSL as wgpu would, with the one Vulkan driver that `scripts/mesa.sh` has chosen.

use std::collections::HashMap;
use std::ffi::c_void;

use anyhow::{Context, Result};
use ash::{khr, vk};
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};

pub struct Compiled {
    /// By the driver's own names, such as "VGPRs".
    pub statistics: HashMap<String, u64>,
    /// Only if it was asked for.
    pub assembly: Option<String>,
}

pub struct Compiler {
    pub chip: String,
    pub driver: vk::DriverId,
    device: ash::Device,
    inspector: khr::pipeline_executable_properties::Device,
    /// Keeps the loader in memory.
    _entry: ash::Entry,
}

/// With the checks that wgpu adds on these drivers, which bound buffer accesses in hardware.
fn spirv(wgsl: &str) -> Result<(Vec<u32>, Vec<vk::DescriptorSetLayoutBinding<'static>>)> {
    let module = naga::front::wgsl::parse_str(wgsl)?;
    let info = naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::empty())
        .validate(&module)?;
    let options = spv::Options {
        lang_version: (1, 3),
        bounds_check_policies: BoundsCheckPolicies { index: BoundsCheckPolicy::Restrict, ..Default::default() },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: true,
        fake_missing_bindings: true,
        ..Default::default()
    };
    let bindings = module.global_variables.iter().filter_map(|(_, global)| {
        let ty = match global.space {
            naga::AddressSpace::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
            _ => vk::DescriptorType::STORAGE_BUFFER,
        };
        let binding = vk::DescriptorSetLayoutBinding::default().binding(global.binding?.binding);
        Some(binding.descriptor_type(ty).descriptor_count(1).stage_flags(vk::ShaderStageFlags::COMPUTE))
    });
    let entry = spv::PipelineOptions { shader_stage: naga::ShaderStage::Compute, entry_point: "main".into() };
    Ok((spv::write_vec(&module, &info, &options, Some(&entry))?, bindings.collect()))
}

impl Compiler {
    pub fn open() -> Result<Self> {
        // SAFETY: every Vulkan call gets valid arguments.
        unsafe {
            let entry = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let is_gpu = |&device: &vk::PhysicalDevice| {
                instance.get_physical_device_properties(device).device_type != vk::PhysicalDeviceType::CPU
            };
            let physical = instance.enumerate_physical_devices()?.into_iter().find(is_gpu);
            let physical = physical.context("no driver offers a GPU: run this through scripts/mesa.sh")?;
            let mut driver = vk::PhysicalDeviceDriverProperties::default();
            let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
            instance.get_physical_device_properties2(physical, &mut properties);
            let name = properties.properties.device_name_as_c_str()?.to_string_lossy().into_owned();
            let chip = format!("{name}, {}", driver.driver_info_as_c_str()?.to_string_lossy());

            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let extensions = [khr::pipeline_executable_properties::NAME.as_ptr()];
            let features = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
            let mut inspection =
                vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default().pipeline_executable_info(true);
            let description = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .enabled_features(&features)
                .push_next(&mut inspection);
            let device = instance.create_device(physical, &description, None)?;
            Ok(Self {
                chip,
                driver: driver.driver_id,
                inspector: khr::pipeline_executable_properties::Device::new(&instance, &device),
                device,
                _entry: entry,
            })
        }
    }

    pub fn compile(&self, wgsl: &str, with_assembly: bool) -> Result<Compiled> {
        let (code, bindings) = spirv(wgsl)?;
        let device = &self.device;
        // SAFETY: every object comes from this device, and all live until the process ends.
        unsafe {
            let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let sets = [device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )?];
            let layout =
                device.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&sets), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let mut capture = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
            if with_assembly {
                capture |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
            }
            let description = vk::ComputePipelineCreateInfo::default().flags(capture).stage(stage).layout(layout);
            let pipeline = device
                .create_compute_pipelines(vk::PipelineCache::null(), &[description], None)
                .map_err(|(_, error)| error)?[0];

            let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
            let statistics = self.inspector.get_pipeline_executable_statistics(&executable)?;
            let named = |statistic: &vk::PipelineExecutableStatisticKHR<'_>| {
                Ok((statistic.name_as_c_str()?.to_string_lossy().into_owned(), statistic.value.u64))
            };
            Ok(Compiled {
                statistics: statistics.iter().map(named).collect::<Result<_>>()?,
                assembly: with_assembly.then(|| self.assembly(&executable)).transpose()?,
            })
        }
    }

    /// The first call gives the texts' sizes, and a second fills them in.
    unsafe fn assembly(&self, executable: &vk::PipelineExecutableInfoKHR<'_>) -> Result<String> {
        // SAFETY: each pointer is to as many bytes as the driver asked for.
        unsafe {
            let mut texts = self.inspector.get_pipeline_executable_internal_representations(executable)?;
            let mut buffers: Vec<Vec<u8>> = texts.iter().map(|text| vec![0; text.data_size]).collect();
            for (text, buffer) in texts.iter_mut().zip(&mut buffers) {
                text.p_data = buffer.as_mut_ptr().cast::<c_void>();
            }
            let fill = self.inspector.fp().get_pipeline_executable_internal_representations_khr;
            fill(self.device.handle(), executable, &mut (texts.len() as u32), texts.as_mut_ptr()).result()?;
            let is_assembly = |name: &std::ffi::CStr| name.to_string_lossy().to_lowercase().contains("assembly");
            let index = texts.iter().position(|text| text.name_as_c_str().is_ok_and(is_assembly));
            let index = index.context("the driver has no disassembler")?;
            Ok(String::from_utf8_lossy(&buffers[index]).into_owned())
        }
    }
}
