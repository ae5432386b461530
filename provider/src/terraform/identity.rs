//! The ids by which resources are stored and imported.

use plugin::{Failure, Identity, Import, Object, Result, State};
use scaleway::{Id, Region};

use super::{Attribute, BareId, Context, ID, platform};

/// The UUID in an identity.
pub static IDENTITY_ID: Attribute<BareId> = Attribute::required("id", "The UUID.");
/// The region in an identity.
pub static IDENTITY_REGION: Attribute<Option<Region>> =
    Attribute::optional("region", "The region. The provider's if left out.");

/// The identity of a resource whose `id` never changes. It is the official provider's too.
pub static REGIONAL_IDENTITY: Identity = Identity {
    attributes: &[&IDENTITY_ID, &IDENTITY_REGION],
    of: |values| {
        let id = own_id(values)?;
        let mut identity = Object::default();
        identity.set(&IDENTITY_ID, BareId(id.uuid));
        identity.set(&IDENTITY_REGION, id.region);
        Ok(identity)
    },
};

/// The stored `id`.
///
/// # Errors
/// If the state has none.
pub fn own_id(values: &Object) -> Result<Id> {
    values.get(&ID)?.ok_or_else(|| {
        let detail =
            "The stored resource has no `id`. Remove it from the state, and import it again.";
        Failure::new("Unreadable state", detail)
    })
}

/// The id that an import asks for, as text or by identity.
///
/// # Errors
/// If the text is no id.
pub fn import_id(import: &Import) -> Result<Id> {
    match import {
        Import::Id(text) => (text.trim().parse())
            .map_err(|reason| Failure::new("Invalid import ID", format!("{reason} Got {text:?}."))),
        Import::Identity(identity) => Ok(Id {
            region: identity.get(&IDENTITY_REGION)?,
            uuid: identity.get(&IDENTITY_ID)?.0,
        }),
    }
}

/// The state for an import whose `read` needs the id alone.
pub fn import_by_id(cx: &Context, import: &Import) -> Result<State> {
    let id = import_id(import)?;
    let mut values = Object::default();
    values.set(&ID, platform(cx)?.at(&id).id(id.uuid));
    Ok(values.into())
}
