//! Secret Manager, on two secrets: one lasts for references to point at, and the spare one is used up.

use scaleway::{Kind, Refusal};
use uuid::Uuid;

use super::{
    Trial,
    lasting_secret::{LASTING, add_first_version, add_version, lasting},
    references, share,
};
use crate::{
    doctor::check::{
        Answer, Doubt, Finding, all_of, differs, expect_accepted, expect_refused, not_checked,
        one_line,
    },
    platform::During,
};

/// As Scaleway documents it.
const VERSIONS_OF_A_SECRET: u32 = 20;

/// A secret that begins with the version 1.
pub struct SpareSecret {
    id: Uuid,
    /// The answer to its create under the lasting one's name, unless it has that name.
    refusal_of_the_name: Option<Box<Refusal>>,
}

/// The name that is taken is tried first, so that there is never a third secret.
async fn spare<'t>(trial: &'t Trial<'_>) -> Result<&'t SpareSecret, Doubt> {
    let make = async {
        lasting(trial).await?;
        let namesake = trial.throwaways.secret(LASTING).await;
        let (info, refusal_of_the_name) = match Answer::to("create a secret", namesake)? {
            Answer::Accepted(info) => (info, None),
            Answer::Refused(refusal) => {
                let created = trial.throwaways.secret("spare").await;
                (created.during("create a second secret")?, Some(refusal))
            }
        };
        add_first_version(trial, info.id).await?;
        Ok(SpareSecret {
            id: info.id,
            refusal_of_the_name,
        })
    };
    share(&trial.spare_secret, make).await
}

pub async fn unique_names(trial: &Trial<'_>) -> Finding {
    match &spare(trial).await?.refusal_of_the_name {
        Some(refusal) => Ok(format!(
            "A second secret of one name got a {}, and one of another name was made.",
            refusal.status.as_u16()
        )),
        None => differs("Two secrets got one name in one folder."),
    }
}

pub async fn tags(trial: &Trial<'_>) -> Finding {
    let secret = spare(trial).await?.id;
    let tag = async |text: &str| trial.client().tag_secret(secret, &[text.to_owned()]).await;
    tag("doctor.plain").await.during("tag a secret")?;
    expect_accepted("A tag with a colon", tag("doctor:colon").await)
}

pub async fn size(trial: &Trial<'_>) -> Finding {
    let secret = spare(trial).await?.id;
    all_of([
        expect_accepted(
            "A value of 65535 bytes",
            add_version(trial, secret, 65_535).await,
        ),
        expect_refused(
            "A value of 65536 bytes",
            add_version(trial, secret, 65_536).await,
        ),
    ])
}

/// The part of [`deleted_ones_linger`] that needs the spare secret alive. It fills that secret's own quota of
/// versions, which takes nothing from the account.
pub async fn deleted_versions_linger(trial: &Trial<'_>) -> Finding {
    let client = trial.client();
    let secret = spare(trial).await?.id;
    let mut newest = 0;
    for _ in 1..VERSIONS_OF_A_SECRET {
        let added = add_version(trial, secret, 1).await;
        newest = added.during("store a value")?;
        if newest >= VERSIONS_OF_A_SECRET {
            break;
        }
    }
    let is_full = async || {
        let answer = Answer::to("store a value", add_version(trial, secret, 1).await)?;
        Ok::<_, Doubt>(matches!(answer, Answer::Refused(_)))
    };
    if !is_full().await? {
        return not_checked(format!(
            "A secret took more than {VERSIONS_OF_A_SECRET} versions, so its quota was not met."
        ));
    }

    let deleted = client.delete_version(secret, newest).await;
    deleted.during("delete a version")?;
    let again = judge_second_delete("version", client.delete_again(secret, Some(newest)).await);
    let counted = if is_full().await? {
        Ok("A deleted version counted toward its secret's quota.".to_owned())
    } else {
        differs("A deleted version made room in its secret's quota.")
    };
    all_of([counted, again])
}

pub async fn deletable(trial: &Trial<'_>) -> Finding {
    let client = trial.client();
    let secret = spare(trial).await?.id;
    let job = trial.job("holder").await?.id;
    let reference = references::add(client, job, references::entry("HELD", secret, "1")).await?;
    let refusal = match Answer::to("delete a secret", client.delete_secret(secret).await)? {
        Answer::Accepted(()) => {
            return Ok("A secret was deleted while a job referenced it.".to_owned());
        }
        Answer::Refused(refusal) => refusal,
    };
    let deleted = client.delete_reference(reference.id).await;
    deleted.during("delete a secret reference")?;
    let deleted = client.delete_secret(secret).await;
    deleted.during("delete a secret that no job references")?;
    differs(format!(
        "A secret could be deleted only once no job referenced it. {}",
        one_line(&refusal)
    ))
}

/// `versions` is what [`deleted_versions_linger`] has found.
pub async fn deleted_ones_linger(trial: &Trial<'_>, versions: Finding) -> Finding {
    let secrets = async {
        let secret = spare(trial).await?.id;
        let deleted = trial.client().delete_secret(secret).await;
        deleted.during("delete a secret")?;
        judge_second_delete("secret", trial.client().delete_again(secret, None).await)
    };
    let seen = all_of([versions, secrets.await])?;
    Ok(format!(
        "{seen} The organization's quota of secrets was not tried."
    ))
}

fn judge_second_delete(what: &str, deleted: scaleway::Result<()>) -> Finding {
    let what = format!("A second delete of a {what}");
    match deleted {
        Err(error) if error.is(Kind::NotFound) => Ok(format!("{what} was refused.")),
        deleted => expect_refused(&what, deleted),
    }
}
