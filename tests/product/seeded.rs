//! Numbers that look random and are the same on every run.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

/// An endless series of numbers below `end`.
pub fn below(end: usize) -> impl Iterator<Item = usize> {
    let mut runner = TestRunner::deterministic();
    std::iter::repeat_with(move || (0..end).new_tree(&mut runner).unwrap().current())
}
