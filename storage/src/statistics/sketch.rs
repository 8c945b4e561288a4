//! A HyperLogLog sketch of the distinct values in a column.
//!
//! Stored sketches are merged with new ones for as long as a table lives, so the hashes and the
//! number of registers are part of the stored format.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// 4,096 registers give a standard error of 1.6%.
const INDEX_BITS: u32 = 12;
const REGISTERS: usize = 1 << INDEX_BITS;

/// Has no registers until something is counted, so that an empty table's takes no room.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sketch(Vec<u8>);

/// A sketch's registers as an array, which spares the loops over values a bounds check.
pub(super) struct Counter<'a>(&'a mut [u8; REGISTERS]);

impl Sketch {
    pub(super) fn counter(&mut self) -> Counter<'_> {
        self.0.resize(REGISTERS, 0);
        Counter(self.0.first_chunk_mut().expect("the registers were just sized"))
    }

    pub(super) fn merge(&mut self, other: &Self) {
        if !other.0.is_empty() {
            for (ours, theirs) in self.counter().0.iter_mut().zip(&other.0) {
                *ours = (*ours).max(*theirs);
            }
        }
    }

    /// `None` if nothing was counted.
    pub(super) fn estimate(&self) -> Option<u64> {
        let zeros = self.0.iter().filter(|&&rank| rank == 0).count();
        if zeros == self.0.len() {
            return None;
        }
        // Ertl's estimator weighs the empty registers by a series, and so needs neither a second
        // method for small counts nor a table of biases.
        let mut power = zeros as f64 / REGISTERS as f64;
        let (mut series, mut weight) = (power, 1.0);
        while power > f64::MIN_POSITIVE {
            power *= power;
            series += power * weight;
            weight *= 2.0;
        }
        let filled = self.0.iter().filter(|&&rank| rank > 0);
        let sum: f64 = filled.map(|&rank| 0.5f64.powi(rank.into())).sum();
        let registers = REGISTERS as f64;
        Some((registers * registers / (2.0 * LN_2 * (registers * series + sum))).round() as u64)
    }
}

impl std::fmt::Debug for Sketch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Sketch").field(&self.estimate()).finish()
    }
}

impl Counter<'_> {
    /// A number counts the same at any width, so widening a column keeps its sketch valid.
    #[inline]
    pub(super) fn add_integer(&mut self, value: i128) {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let folded = (value as u64) ^ ((value >> 64) as u64).wrapping_mul(GOLDEN_RATIO);
        // SplitMix64's mixing steps.
        let mut hash = folded.wrapping_add(GOLDEN_RATIO);
        hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        self.add_hash(hash ^ (hash >> 31));
    }

    /// Both zeros are one value, and so are all NaNs.
    #[inline]
    pub(super) fn add_float(&mut self, value: f64) {
        let bits = if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
        self.add_integer(bits.into());
    }

    #[inline]
    pub(super) fn add_bytes(&mut self, value: &[u8]) {
        self.add_hash(xxh3_64(value));
    }

    #[inline]
    fn add_hash(&mut self, hash: u64) {
        let register = &mut self.0[(hash >> (u64::BITS - INDEX_BITS)) as usize];
        let rank = (hash | 1 << (u64::BITS - INDEX_BITS)).trailing_zeros() as u8 + 1;
        if rank > *register {
            *register = rank;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch_of(values: impl IntoIterator<Item = i128>) -> Sketch {
        let mut sketch = Sketch::default();
        let mut counter = sketch.counter();
        values.into_iter().for_each(|value| counter.add_integer(value));
        sketch
    }

    #[test]
    fn estimate_is_close_at_every_size() {
        assert_eq!(sketch_of([]).estimate(), None);
        for count in [1, 2, 7, 25, 300, 4_000, 11_000, 50_000, 1_000_000] {
            let estimate = sketch_of((0..count).map(|value| value * 32)).estimate().unwrap();
            assert!((estimate as f64 / count as f64 - 1.0).abs() < 0.05, "{estimate} for {count}");
        }
    }

    #[test]
    fn merging_counts_shared_values_once() {
        let mut merged = sketch_of(0..6_000);
        merged.merge(&sketch_of(3_000..9_000));
        merged.merge(&Sketch::default());
        assert_eq!(merged, sketch_of(0..9_000));
    }

    #[test]
    fn hashes_are_fixed_for_good() {
        let mut sketch = sketch_of([0]);
        sketch.counter().add_bytes(b"");
        let filled = sketch.0.iter().copied().enumerate().filter(|(_, rank)| *rank > 0);
        // The hashes are 0x2d06800538d394c2 and 0xe220a8397b1dcdaf.
        assert_eq!(filled.collect::<Vec<_>>(), [(0x2d0, 2), (0xe22, 1)]);
    }
}
