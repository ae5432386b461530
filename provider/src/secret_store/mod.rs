//! Values in Secret Manager: one value in, a pointer to it out, and all but a keep-set retired.
//!
//! Keep is the default. A secret or a version is deleted only if it is positively ours and positively
//! unused. It is ours if the state records it or, failing that, if its tags, its folder and its versions all
//! say so. It is unused if it is neither in the keep-set nor behind a reference of any job of the project.
//!
//! Nothing here creates or changes a job or a reference, and no value is ever read back.

mod act;
mod claims;
mod decide;
mod destroy;
mod error;
mod messages;
mod observe;
mod tags;
pub mod terraform;
#[cfg(test)]
pub mod testing;
mod unclaimed;
mod value;

pub use self::{
    act::{Label, Store},
    claims::{MadeSecret, SecretInUse},
    decide::{Damage, Destination, Placement, Retirement},
    destroy::destroy,
    error::{Error, Warning},
    observe::{Expectation, OwnSecrets, Search, look_up},
    tags::{Attempt, Owner, Slot, is_released},
    unclaimed::{delete_unclaimed, list_unclaimed, may_be_referenced},
    value::{Source, Stored, Value},
};
