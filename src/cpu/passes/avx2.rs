//! Two instructions that the portable vectors lack. Other instruction sets do without.

#[cfg(target_arch = "x86")]
use std::arch::x86::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use bytemuck::cast;
use fearless_simd::kernel;

use super::lanes::LANES;

/// For each set of lanes, its members and then anything.
static MEMBERS_FIRST: [[u8; LANES]; 1 << LANES] = {
    let (mut table, mut set) = ([[0; LANES]; 1 << LANES], 0);
    while set < table.len() {
        let (mut rest, mut place) = (set, 0);
        while rest != 0 {
            table[set][place] = rest.trailing_zeros() as u8;
            (rest, place) = (rest & (rest - 1), place + 1);
        }
        set += 1;
    }
    table
};

kernel! {
    /// Moves the lanes that `members` has a bit for to the front.
    #[inline(always)]
    pub fn packed(avx2: Avx2, lanes: [f32; LANES], members: u8) -> [f32; LANES] {
        let order = _mm256_cvtepu8_epi32(cast([MEMBERS_FIRST[usize::from(members)], [0; LANES]]));
        cast(_mm256_permutevar8x32_ps(cast(lanes), order))
    }
}

kernel! {
    #[inline(always)]
    pub fn widened(avx2: Avx2, halves: [u16; LANES]) -> [f32; LANES] {
        cast(_mm256_cvtph_ps(cast(halves)))
    }
}
