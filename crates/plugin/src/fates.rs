//! One plan may not both keep an object and destroy it.
//!
//! Terraform lets a state have one object under two addresses, as after an import that should have been a move. To
//! destroy either would delete the other's object too, and the apply would succeed.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::{Failure, Object, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Kept,
    Destroyed,
}

/// What has been planned so far for each stored object, by its type and its `id`.
#[derive(Default)]
pub struct Fates(Mutex<HashMap<(&'static str, String), Fate>>);

impl Fates {
    /// Records what is planned for the `stored` object.
    ///
    /// # Errors
    /// If another resource has planned the opposite for it.
    pub fn record(&self, type_name: &'static str, stored: &Object, fate: Fate) -> Result<()> {
        let Some(id) = stored.text("id") else {
            return Ok(());
        };
        let key = (type_name, id.to_owned());
        if *self.0.lock().entry(key).or_insert(fate) == fate {
            return Ok(());
        }
        let detail = format!(
            "The state has the {type_name} {id} under two addresses, and one of them is to be destroyed. That would delete it for both.\n\n\
             If you are importing it, use a `moved` block instead. Otherwise, also before a `destroy`, use `terraform state rm` on the \
             address that you are giving up. That may not be the one shown here."
        );
        Err(Failure::new(
            "The plan both keeps and destroys an object",
            detail,
        ))
    }

    /// A new plan begins.
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
