//! Reading a job's secrets, so that its output can be shown without them.

use std::collections::BTreeSet;

use scaleway::{
    Client, Kind,
    jobs::{Definition, Pointer, Reference},
    runs::Run,
    secrets::SecretInfo,
};

use super::exposure::{Exposure, Span};
use crate::{
    platform::{
        During, Platform, SECRET_FOLDER,
        note::{Note, reference_mark},
    },
    run::{claims::Started, withheld::Withheld},
    secret_store::Owner,
};

type Result<T> = std::result::Result<T, Withheld>;

/// Has the client conceal every value that some runs of one job may have been given.
pub struct Mask<'a> {
    job: &'a Definition,
    span: Span,
    /// The marks of the references to existing secrets that the runs had, by their copies of the job's note.
    had: BTreeSet<String>,
    /// Whether the job's note says that it has lost a secret of its own since one of the runs was made.
    has_lost_secret: bool,
    /// Whether this process has only just started the runs, so that they have the values of now.
    are_fresh: bool,
    /// Whether an attempt may yet begin, and read the secrets anew.
    may_read_again: bool,
    is_ready: bool,
    /// The numbered versions that have been concealed.
    concealed: BTreeSet<Pointer>,
}

impl<'a> Mask<'a> {
    /// Makes no request yet.
    pub fn new(platform: &Platform, job: &'a Definition, runs: &[Run]) -> Self {
        let is_fresh = |run: &Run| !run.has_ended() && platform.is_claimed(&Started(run.id));
        let lost_with = Note::of(job).map_or(0, |note| note.lost_secret);
        let is_older = |run: &Run| Note::on(run).map_or(0, |note| note.serial) < lost_with;
        Self {
            job,
            span: Span::of(runs),
            had: runs
                .iter()
                .filter_map(Note::on)
                .flat_map(|note| note.references)
                .collect(),
            has_lost_secret: runs.iter().any(|run| is_older(run) && !is_fresh(run)),
            are_fresh: runs.iter().all(is_fresh),
            may_read_again: !runs.iter().all(Run::has_ended)
                && (runs.len() > 1 || job.retries() > 0),
            is_ready: false,
            concealed: BTreeSet::new(),
        }
    }

    /// To be called between getting output and showing it.
    ///
    /// # Errors
    /// If a value cannot be read. The output must then not be shown.
    pub async fn prepare(&mut self, client: &Client) -> Result<()> {
        if self.is_ready && !self.may_read_again {
            return Ok(());
        }
        let references = client.references(self.job.id).await;
        let references = references.during("list the job's secrets")?;
        let mark = |each: &Reference| reference_mark(&each.target, each.pointer.secret);
        if !self.had.is_subset(&references.iter().map(mark).collect()) {
            return Err(Withheld::Unwired);
        }
        for reference in references {
            if !self.concealed.contains(&reference.pointer) {
                self.conceal(client, &reference).await?;
            }
        }
        if !self.is_ready {
            self.check_none_was_deleted(client).await?;
        }
        if self.has_lost_secret {
            return Err(Withheld::Unwired);
        }
        self.is_ready = true;
        Ok(())
    }

    async fn conceal(&mut self, client: &Client, reference: &Reference) -> Result<()> {
        let Reference {
            target, pointer, ..
        } = reference;
        let reading = format!("read the secret of the {target}");
        let listed = client.versions(pointer.secret).await;
        let versions =
            match listed.during(format!("list the versions of the secret of the {target}")) {
                // A key that only starts jobs may read a value, and not its past.
                Err(denial) if denial.is(Kind::Denied) => {
                    self.read(client, pointer).await.during(&reading)?;
                    let latest = Pointer {
                        secret: pointer.secret,
                        version: "latest".to_owned(),
                    };
                    if !self.are_fresh && self.read(client, &latest).await.ok() != Some(1) {
                        return Err(denial.into());
                    }
                    return Ok(());
                }
                Err(error) if error.is(Kind::NotFound) => {
                    return Err(Withheld::Replaced(target.clone()));
                }
                listed => listed?,
            };
        let revisions = match self.span.exposure(&versions) {
            Exposure::Readable(revisions) => revisions,
            Exposure::Lost(revision) => {
                return Err(Withheld::Rotated {
                    target: target.clone(),
                    revision,
                });
            }
            Exposure::TooYoung => {
                // What one of the job's own has replaced is found among the deleted.
                let secret = client.secret(pointer.secret).await.during(&reading)?;
                if !self.owns(&secret) {
                    return Err(Withheld::Replaced(target.clone()));
                }
                Vec::new()
            }
        };
        // The list may lack the newest version.
        if !versions.iter().any(|version| version.expires_once_read()) {
            match self.read(client, pointer).await {
                Err(error) if error.is(Kind::Other) && !revisions.is_empty() => {}
                read => drop(read.during(&reading)?),
            }
        }
        for revision in revisions {
            let pointer = Pointer {
                secret: pointer.secret,
                version: revision.to_string(),
            };
            if !self.concealed.contains(&pointer) {
                self.read(client, &pointer).await.during(&reading)?;
            }
        }
        Ok(())
    }

    async fn read(&mut self, client: &Client, pointer: &Pointer) -> scaleway::Result<u32> {
        let revision = client
            .conceal_version(pointer.secret, &pointer.version)
            .await?;
        self.concealed.insert(Pointer {
            secret: pointer.secret,
            version: revision.to_string(),
        });
        Ok(revision)
    }

    /// No reference leads to a secret that the job has had and lost, but its tags do.
    async fn check_none_was_deleted(&self, client: &Client) -> Result<()> {
        let deleted = match client
            .deleted_secrets(self.job.project_id, SECRET_FOLDER)
            .await
        {
            // The log of a job with no secret takes no right on Secret Manager.
            Err(error) if error.is(Kind::Denied) => return Ok(()),
            listed => listed.during("look for secrets that the job has had")?,
        };
        let was_given = |secret: &&SecretInfo| {
            self.owns(secret)
                && self
                    .span
                    .meets(secret.created_at, secret.deletion_requested_at)
        };
        match deleted.iter().find(was_given) {
            Some(secret) => Err(Withheld::Deleted {
                name: client.clean(&secret.name),
            }),
            None => Ok(()),
        }
    }

    fn owns(&self, secret: &SecretInfo) -> bool {
        Owner::all_on(secret).any(|owner| owner.job() == Some(self.job.id))
    }
}
