//! The other jobs of a deploy, which all get the image, or else all keep their old ones.

use futures::future::{join_all, try_join_all};

use super::{Error, Fleet, Member};

/// Reads the jobs again, and takes what they have now for their old images.
pub async fn refresh(others: &mut [Member]) -> Result<(), Error> {
    try_join_all(others.iter_mut().map(Member::refresh)).await?;
    Ok(())
}

/// Gives them the image, and goes back if one does not take it.
pub async fn set_all(fleet: &mut Fleet) -> Result<(), Error> {
    match set_and_read_back(fleet).await {
        // Going back would only undo some of the other deploy's work.
        outcome @ (Ok(()) | Err(Error::Overtaken { .. })) => outcome,
        Err(error) => Err(restore_all(&mut fleet.others, error).await),
    }
}

/// No read begins before every write has ended. So of two deploys that leave the jobs mixed, at least one sees it.
async fn set_and_read_back(fleet: &mut Fleet) -> Result<(), Error> {
    let writes = fleet.others.iter_mut().map(|member| member.set(None));
    join_all(writes)
        .await
        .into_iter()
        .collect::<Result<(), _>>()?;
    let members = fleet.first.iter_mut().chain(&mut fleet.others);
    try_join_all(members.map(Member::read)).await?;

    if let Some(first) = fleet
        .first
        .as_ref()
        .filter(|first| !first.has_wanted_image())
    {
        return Err(first.overtaken());
    }
    let mut outcome = Ok(());
    for member in fleet.others.iter().filter(|each| !each.has_wanted_image()) {
        if member.job.image_uri != member.old_image() {
            return Err(member.overtaken());
        }
        outcome = Err(Error::NotKept {
            job: member.job.name.clone(),
        });
    }
    outcome
}

async fn restore_all(others: &mut [Member], error: Error) -> Error {
    let restores = others
        .iter_mut()
        .map(|member| member.restore(Member::was_set));
    let outcomes = join_all(restores).await;
    for (member, outcome) in others.iter().zip(outcomes) {
        if let Err(cause) = outcome {
            return member.not_restored(cause, error);
        }
    }
    error
}
