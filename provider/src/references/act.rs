//! The writes to a job's references. Each that is known to have succeeded shows in [`References::own`].

use futures::future::join_all;
use parking_lot::Mutex;
use scaleway::{
    Kind,
    jobs::{Pointer, Reference, Target},
};
use uuid::Uuid;

use super::{Error, References, Steps};
use crate::platform::{During, Platform};

impl References {
    /// Deletes references of a job of `project`, side by side.
    pub async fn detach(
        &mut self,
        platform: &Platform,
        project: Uuid,
        references: &[Reference],
    ) -> Result<(), Error> {
        let deletions = references
            .iter()
            .map(|reference| platform.client.delete_reference(reference.id));
        let mut outcome = Ok(());
        for (reference, deleted) in references.iter().zip(join_all(deletions).await) {
            if deleted.is_ok() {
                self.own.retain(|each| each.id != reference.id);
                platform.note_deleted_reference(project, reference.id).await;
            }
            outcome =
                outcome.and(deleted.during(format!("take the {} off the job", reference.target)));
        }
        Ok(outcome?)
    }

    /// Carries out `steps.repoint` and `steps.attach`, side by side.
    ///
    /// # Errors
    /// Some of the references may have been made all the same, even if Scaleway refused their batch.
    pub async fn point(
        &mut self,
        platform: &Platform,
        project: Uuid,
        job: Uuid,
        steps: &Steps,
    ) -> Result<(), Error> {
        let repoints = steps
            .repoint
            .iter()
            .map(|(reference, pointer)| repoint(platform, reference, pointer));
        let (mut results, attached) =
            tokio::join!(join_all(repoints), attach(platform, job, &steps.attach));
        match attached {
            Ok(references) => results.extend(references.into_iter().map(Ok)),
            Err(error) => results.push(Err(error)),
        }
        for reference in results.iter().flatten() {
            self.own.retain(|each| each.id != reference.id);
            self.own.push(reference.clone());
            platform.note_reference(project, reference).await;
        }
        results.into_iter().try_for_each(|result| result.map(drop))
    }
}

async fn repoint(
    platform: &Platform,
    reference: &Reference,
    pointer: &Pointer,
) -> Result<Reference, Error> {
    let client = platform.client.retrying_not_found();
    let repointed = client
        .repoint_reference(reference.id, &reference.target, &pointer.version)
        .await;
    Ok(repointed.during(format!("point the {} at its new version", reference.target))?)
}

/// Makes the references in one batch, exactly once. If a batch takes effect in part, only the rest is sent again.
async fn attach(
    platform: &Platform,
    job: Uuid,
    wanted: &[(Target, Pointer)],
) -> Result<Vec<Reference>, Error> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let client = &platform.client.retrying_not_found();
    let arrived = &Mutex::new(Vec::<Reference>::new());
    let send = || async move {
        let mut all = arrived.lock().clone();
        let mut rest = wanted.to_vec();
        rest.retain(|(target, _)| all.iter().all(|reference| reference.target != *target));
        all.extend(client.create_references(job, &rest).await?);
        Ok(all)
    };
    let look = |client: scaleway::Client, _| async move {
        let mut found = client.references(job).await?;
        found.retain(|each| {
            wanted
                .iter()
                .any(|(target, pointer)| each.target == *target && each.pointer == *pointer)
        });
        arrived.lock().clone_from(&found);
        let is_whole = wanted
            .iter()
            .all(|(target, _)| found.iter().any(|each| each.target == *target));
        Ok(is_whole.then_some(found))
    };
    match client
        .once(send, look)
        .await
        .during("wire the secrets to the job")
    {
        Ok(made) => Ok(made.object),
        Err(source) if source.is(Kind::NotFound) || source.is(Kind::Other) => Err(Error::Refused {
            wanted: wanted.to_vec(),
            source,
        }),
        Err(error) => Err(error.into()),
    }
}
