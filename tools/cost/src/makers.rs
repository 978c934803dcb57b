//! What each maker's compiler calls the figures of the report.

use anyhow::{Context, Result, bail};
use ash::vk::DriverId;

use crate::compiler::Compiled;

pub struct Maker {
    instructions: &'static str,
    registers: &'static str,
    /// Their sum is zero unless something is spilled to memory.
    spills: &'static [&'static str],
    occupancy: &'static str,
    /// What the registers and the occupancy are counted in.
    pub units: &'static str,
    /// For a pass over a row.
    pub most_registers: Option<u64>,
    /// Whether the budgets for a token are counted in its assembly.
    pub has_budgets: bool,
}

pub struct Figures {
    pub instructions: u64,
    pub registers: u64,
    pub spills: u64,
    pub occupancy: u64,
}

/// Asahi's, which is newer than these bindings.
const HONEYKRISP: DriverId = DriverId::from_raw(26);

impl Maker {
    pub fn of(driver: DriverId) -> Result<Self> {
        let named = |instructions, registers, spills, occupancy, units| Self {
            instructions,
            registers,
            spills,
            occupancy,
            units,
            most_registers: None,
            has_budgets: false,
        };
        Ok(match driver {
            DriverId::MESA_RADV => {
                let spills = &["Spilled VGPRs", "Scratch size"];
                let units = "vector registers; waves on a SIMD";
                Self { has_budgets: true, ..named("Instructions", "VGPRs", spills, "Subgroups per SIMD", units) }
            }
            DriverId::MESA_NVK => {
                let (spills, units) = (&["Spills to memory", "SLM size"], "registers; warps on an SM");
                Self {
                    most_registers: Some(128),
                    ..named("Instruction count", "Number of GPRs", spills, "Max warps/SM", units)
                }
            }
            HONEYKRISP => named("Instructions", "GPRs", &["Spills", "Scratch"], "Threads", "16-bit registers; threads"),
            DriverId::MESA_TURNIP => {
                let units = "four-word registers; waves on a core";
                named("Instruction Count", "Registers used", &["STP Count"], "Max Waves Per Core", units)
            }
            other => bail!("{other:?} is no maker's compiler: run this through scripts/mesa.sh"),
        })
    }

    pub fn figures(&self, compiled: &Compiled) -> Result<Figures> {
        let statistic = |key: &str| {
            compiled.statistics.get(key).copied().with_context(|| format!("the driver does not report {key}"))
        };
        Ok(Figures {
            instructions: statistic(self.instructions)?,
            registers: statistic(self.registers)?,
            spills: self.spills.iter().map(|key| statistic(key)).sum::<Result<_>>()?,
            occupancy: statistic(self.occupancy)?,
        })
    }
}
