//! How the resources of one process tell each other what they have done. None of this reaches other processes.
//!
//! A claim is a value of a small type, which the concern that it is about declares.

use std::{
    any::{Any, TypeId},
    collections::{HashMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use parking_lot::Mutex;

use super::Platform;

/// Any value that can be claimed.
pub trait Claim: Clone + Eq + Hash + Send + 'static {}

impl<T: Clone + Eq + Hash + Send + 'static> Claim for T {}

/// At most one value of each type.
#[derive(Default)]
pub(super) struct Singletons(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Platform {
    /// The one value of this type that all resources of the process share.
    pub fn singleton<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut all = self.shared.singletons.0.lock();
        let value = all
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Arc::new(T::default()));
        value
            .clone()
            .downcast()
            .expect("it is stored under its type")
    }

    /// Makes a claim, which stands until it is withdrawn. False if it had already been made.
    pub fn claim<T: Claim>(&self, claim: T) -> bool {
        self.claims().lock().insert(claim)
    }

    /// Whether any resource of this process has made the claim.
    pub fn is_claimed<T: Claim>(&self, claim: &T) -> bool {
        self.claims::<T>().lock().contains(claim)
    }

    /// Takes a claim back.
    pub fn withdraw<T: Claim>(&self, claim: &T) {
        self.claims::<T>().lock().remove(claim);
    }

    /// The claims of this type that stand, in no order.
    pub fn claimed<T: Claim>(&self) -> Vec<T> {
        self.claims::<T>().lock().iter().cloned().collect()
    }

    fn claims<T: Claim>(&self) -> Arc<Mutex<HashSet<T>>> {
        self.singleton()
    }
}
