//! Reading a job's secrets, so that its output can be shown without them.

use std::{collections::BTreeSet, time::Duration};

use scaleway::{
    Client, Kind,
    jobs::{Definition, Pointer, Reference, Target},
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

/// A short run may have ended by the time that a poll shows it to have begun.
const FRESH_FOR: Duration = Duration::from_secs(10);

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
    pub fn new(job: &'a Definition, runs: &[Run]) -> Self {
        let note = Note::of(job).unwrap_or_default();
        let is_older = |run: &Run| Note::on(run).is_some_and(|had| had.serial < note.lost_secret);
        Self {
            job,
            span: Span::of(runs),
            had: runs
                .iter()
                .filter_map(Note::on)
                .flat_map(|note| note.references)
                .collect(),
            has_lost_secret: runs.iter().any(is_older),
            are_fresh: false,
            may_read_again: !runs.iter().all(Run::has_ended)
                && (runs.len() > 1 || job.retries() > 0 || !runs.iter().all(Run::has_begun)),
            is_ready: false,
            concealed: BTreeSet::new(),
        }
    }

    /// For a mask that is prepared at once: runs that this process has only just started have the secrets of now.
    pub fn trust_if_fresh(&mut self, platform: &Platform, runs: &[Run]) {
        let is_new = |run: &Run| {
            let age = platform.client.age_of(run.started_at);
            !run.has_ended() || age.is_some_and(|age| age < FRESH_FOR)
        };
        let is_fresh = |run: &Run| is_new(run) && platform.is_claimed(&Started(run.id));
        self.are_fresh = runs.iter().all(is_fresh);
    }

    /// To be called between getting output and showing it, and may be called earlier too.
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
        for Reference {
            target, pointer, ..
        } in &references
        {
            if !self.concealed.contains(pointer) {
                self.conceal(client, target, pointer).await?;
            }
        }
        self.conceal_former(client, &references).await?;
        if self.has_lost_secret {
            return Err(Withheld::Unwired);
        }
        self.is_ready = true;
        Ok(())
    }

    async fn conceal(&mut self, client: &Client, target: &Target, pointer: &Pointer) -> Result<()> {
        let reading = format!("read the secret of the {target}");
        let listed = client.versions(pointer.secret).await;
        let versions =
            match listed.during(format!("list the versions of the secret of the {target}")) {
                // A key that only starts jobs may read a value, and not its past.
                Err(denial) if denial.is(Kind::Denied) => {
                    self.read(client, pointer).await.during(&reading)?;
                    return if self.are_fresh {
                        Ok(())
                    } else {
                        Err(denial.into())
                    };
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
    async fn conceal_former(&mut self, client: &Client, references: &[Reference]) -> Result<()> {
        let project = self.job.project_id;
        let lists = tokio::try_join!(
            client.secrets(project, "path", SECRET_FOLDER),
            client.deleted_secrets(project, SECRET_FOLDER)
        );
        let (live, deleted) = match lists {
            // A run that has only just begun has the secrets of now.
            Err(error) if error.is(Kind::Denied) && self.are_fresh => return Ok(()),
            listed => listed.during("look for secrets that the job has had")?,
        };
        let was_given = |secret: &&SecretInfo| {
            self.owns(secret)
                && self
                    .span
                    .meets(secret.created_at, secret.deletion_requested_at)
        };
        if let Some(secret) = deleted.iter().find(was_given) {
            return Err(Withheld::Deleted {
                name: client.clean(&secret.name),
            });
        }
        let is_unwired = |secret: &&SecretInfo| {
            references
                .iter()
                .all(|each| each.pointer.secret != secret.id)
        };
        let unwired: Vec<_> = live.iter().filter(was_given).filter(is_unwired).collect();
        for secret in unwired {
            let pointer = Pointer {
                secret: secret.id,
                version: "latest".to_owned(),
            };
            let target = Target::from(client.clean(&secret.name));
            self.conceal(client, &target, &pointer).await?;
        }
        Ok(())
    }

    fn owns(&self, secret: &SecretInfo) -> bool {
        Owner::all_on(secret).any(|owner| owner.job() == Some(self.job.id))
    }
}
