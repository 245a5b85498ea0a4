//! Shares values that repeat in every object, such as condition types and labels. Unlike an interner, it never grows.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

const SLOTS: usize = 4096;

/// The last value that was seen with each hash. Each thread has its own, so that no lock is needed.
pub(super) struct DedupCache<T>(RefCell<Vec<Option<T>>>);

impl<T: Clone> DedupCache<T> {
    pub fn new() -> Self {
        Self(RefCell::new(vec![None; SLOTS]))
    }

    /// A value equal to `wanted`: the one that was seen lately, else a new one from `make`.
    pub fn share<W: Hash + Eq + ?Sized>(&self, wanted: &W, make: impl FnOnce() -> T) -> T
    where
        T: Borrow<W>,
    {
        let [low, high, ..] = FxBuildHasher.hash_one(wanted).to_le_bytes();
        match &mut self.0.borrow_mut()[usize::from(u16::from_le_bytes([low, high])) % SLOTS] {
            Some(seen) if Borrow::<W>::borrow(seen) == wanted => seen.clone(),
            slot => slot.insert(make()).clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn equal_values_are_shared_and_others_never_mixed_up() {
        let recent = DedupCache::<Arc<usize>>::new();
        let share = |number: usize| recent.share(&number, || Arc::new(number));
        assert!(Arc::ptr_eq(&share(7), &share(7)));
        // More values than slots, so some must meet in one.
        assert!((0..SLOTS * 2).all(|number| *share(number) == number));
    }
}
