//! The entries of a map or an object.

use std::{
    fmt,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use litemap::LiteMap;

/// Values by their keys, in order. A batch has 10,000 small objects, and each call several copies of them. So the
/// entries take no more room than they need, and a clone shares them until it is changed.
#[derive(Clone, PartialEq)]
pub struct Entries<V>(Arc<LiteMap<String, V>>);

impl<V> Default for Entries<V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<V: fmt::Debug> fmt::Debug for Entries<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<V> Deref for Entries<V> {
    type Target = LiteMap<String, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<V: Clone> DerefMut for Entries<V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        Arc::make_mut(&mut self.0)
    }
}

impl<V> FromIterator<(String, V)> for Entries<V> {
    fn from_iter<I: IntoIterator<Item = (String, V)>>(entries: I) -> Self {
        let sorted: LiteMap<String, V> = entries.into_iter().collect();
        let mut entries = sorted.into_tuple_vec();
        entries.shrink_to_fit();
        Self(Arc::new(LiteMap::from_sorted_store_unchecked(entries)))
    }
}

impl<V: Clone> IntoIterator for Entries<V> {
    type Item = (String, V);
    type IntoIter = std::vec::IntoIter<(String, V)>;

    fn into_iter(self) -> Self::IntoIter {
        Arc::unwrap_or_clone(self.0).into_tuple_vec().into_iter()
    }
}
