//! The other jobs of a deploy, which all get the image, or else all keep their old ones.

use futures::future::{join_all, try_join_all};

use super::{Error, Fleet, Member};

/// Reads the jobs again, and takes what they have now for their old images.
pub async fn refresh(others: &mut [Member]) -> Result<(), Error> {
    try_join_all(others.iter_mut().map(Member::read)).await?;
    for member in others {
        member.old_image.clone_from(&member.job.image_uri);
    }
    Ok(())
}

/// Sets the images, and then reads every job back. No read begins before every write has ended, so of two deploys
/// that leave the jobs mixed, at least one sees it.
pub async fn set_all(fleet: &mut Fleet) -> Result<(), Error> {
    let Fleet {
        image,
        first,
        others,
        ..
    } = fleet;
    let checked = async {
        let writes = others.iter_mut().map(|member| member.set(image, None));
        join_all(writes)
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        try_join_all(first.iter_mut().chain(&mut *others).map(Member::read)).await?;
        check(first.as_ref(), others, image)
    };
    match checked.await {
        // Going back would only undo some of the other deploy's work.
        outcome @ (Ok(()) | Err(Error::Overtaken { .. })) => outcome,
        Err(error) => Err(restore_all(others, image, error).await),
    }
}

fn check(first: Option<&Member>, others: &[Member], image: &str) -> Result<(), Error> {
    let lacks_image = |member: &&Member| member.job.image_uri != image;
    let has_a_third = |member: &&Member| member.job.image_uri != member.old_image;
    let lacking = || others.iter().filter(lacks_image);
    if let Some(member) = first.filter(lacks_image).or(lacking().find(has_a_third)) {
        return Err(member.overtaken());
    }
    match lacking().next() {
        Some(member) => Err(Error::NotKept {
            job: member.job.name.clone(),
        }),
        None => Ok(()),
    }
}

async fn restore_all(others: &mut [Member], image: &str, error: Error) -> Error {
    let restores = others
        .iter_mut()
        .map(|member| member.restore(|job| job.image_uri == image));
    let outcomes = join_all(restores).await;
    let mut failures = others.iter().zip(outcomes);
    match failures.find_map(|(member, outcome)| Some((member, outcome.err()?))) {
        Some((member, cause)) => member.not_restored(cause, error),
        None => error,
    }
}
