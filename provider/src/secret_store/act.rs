//! The writes to Secret Manager.

use futures::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use scaleway::{
    Client, Kind,
    jobs::{Pointer, Target},
    secrets::{NewSecret, SecretInfo, Version},
};
use uuid::Uuid;

use super::{
    Attempt, Destination, Error, MadeSecret, OwnSecrets, Owner, Retirement, SecretInUse, Slot,
    Source, Stored, Value, is_released,
    observe::OwnSecret,
    tags::{Tag, tags},
    value::Note,
};
use crate::platform::{During, Platform, SECRET_FOLDER, nonce};

/// What a value is for, as people see it in the console and in messages.
#[derive(Clone, Copy)]
pub enum Label<'a> {
    /// A variable or a file of the job of this name.
    OfJob { job: &'a str, target: &'a Target },
    /// The shared secret of this name.
    Shared(&'a str),
    /// The secret key of the identity of this name.
    OfIdentity(&'a str),
}

impl Label<'_> {
    fn slot(self) -> Slot {
        match self {
            Self::OfJob { target, .. } => Slot::of(target),
            Self::Shared(_) | Self::OfIdentity(_) => Slot::only(),
        }
    }

    /// A readable name that no other secret has, even one whose label looks the same once cleaned.
    fn new_name(self) -> String {
        let text = match self {
            Self::OfJob { job, target } => format!("{job} {}", target.as_str()),
            Self::Shared(name) => name.to_owned(),
            Self::OfIdentity(name) => format!("identity {name}"),
        };
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let mut words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        if words.is_empty() {
            words.push("secret");
        }
        format!("{:.200}-{}", words.join("-"), nonce())
    }

    /// An import reads a shared secret's name from this.
    fn description(self) -> String {
        match self {
            Self::OfJob { job, target } => {
                let whole = format!("Managed by Terraform: the {target} of the job {job}");
                whole.chars().take(200).collect()
            }
            Self::Shared(name) => name.to_owned(),
            Self::OfIdentity(_) => format!("Managed by Terraform: {}", self.subject()),
        }
    }

    /// How messages refer to the value.
    fn subject(self) -> String {
        match self {
            Self::OfJob { target, .. } => format!("the {target}"),
            Self::Shared(name) => format!("{name:?}"),
            Self::OfIdentity(name) => format!("the secret key of the identity {name}"),
        }
    }
}

/// One owner's secrets during an apply. Writes may go side by side, and each that succeeds shows in
/// [`secrets`](Self::secrets), so that a failure can be reported with what was reached.
pub struct Store<'a> {
    platform: &'a Platform,
    secrets: Mutex<OwnSecrets>,
}

impl<'a> Store<'a> {
    /// The store of an owner that has `secrets` now.
    pub fn new(platform: &'a Platform, secrets: OwnSecrets) -> Self {
        Self {
            platform,
            secrets: Mutex::new(secrets),
        }
    }

    /// The store of a new shared secret, and its id, which is that of the empty secret that this makes. Until
    /// [`tag`](Self::tag) claims it, that secret is marked as being created.
    pub async fn for_new_shared_secret(
        platform: &'a Platform,
        project: Uuid,
        name: &str,
    ) -> Result<(Self, Uuid), Error> {
        let secret = create_secret(
            platform,
            project,
            Label::Shared(name),
            Tag::Creating(Attempt::new()),
        )
        .await?;
        let id = secret.info.id;
        let mut secrets = OwnSecrets::none(project, Owner::Shared(id));
        secrets.secrets.insert(id, secret);
        Ok((Self::new(platform, secrets), id))
    }

    /// The secrets as they are now.
    pub fn secrets(&self) -> OwnSecrets {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, OwnSecrets> {
        self.secrets.lock()
    }

    /// Stores a value as one new version, and deletes nothing. `counter` is how many values its entry has then had.
    pub async fn put(
        &self,
        label: Label<'_>,
        value: &Value,
        counter: u32,
        into: Destination,
    ) -> Result<Stored, Error> {
        let (secret, newest_revision) = match into {
            Destination::Existing {
                secret,
                newest_revision,
            } => (secret, newest_revision),
            Destination::NewSecret => (self.add_secret(label).await?, 0),
        };
        let note = Note {
            source: value.source,
            counter,
            nonce: nonce(),
            access_key: (value.source == Source::Identity).then(|| value.stamp.clone()),
        };
        let added = add_version(
            &self.platform.client.retrying_not_found(),
            secret,
            newest_revision,
            value,
            &note.text(),
        )
        .await;
        let version = added.during(format!("store the value of {}", label.subject()))?;
        let stored = Stored {
            secret,
            revision: version.revision,
            counter,
            source: value.source,
            stamp: Some(value.stamp.clone()),
        };
        self.update(secret, |secret| secret.versions.push(version));
        Ok(stored)
    }

    async fn add_secret(&self, label: Label<'_>) -> Result<Uuid, Error> {
        let OwnSecrets { project, owner, .. } = self.secrets();
        let secret = create_secret(self.platform, project, label, Tag::Owner(owner)).await?;
        let id = secret.info.id;
        self.lock().secrets.insert(id, secret);
        Ok(id)
    }

    /// Gives the secret that holds a value its owner's tags, if it lacks any. Other people's tags stay.
    pub async fn tag(&self, label: Label<'_>, secret: Uuid) -> Result<(), Error> {
        let secrets = self.secrets();
        let slot = label.slot();
        let Some(info) = secrets
            .get(secret)
            .filter(|info| secrets.needs_tags(info.id, &slot))
        else {
            return Ok(());
        };
        let tags = tags(
            &[Tag::Owner(secrets.owner.clone()), Tag::Slot(slot)],
            &info.tags,
        );
        let tagged = self
            .platform
            .client
            .retrying_not_found()
            .tag_secret(secret, &tags)
            .await;
        let info = tagged.during(format!("tag the secret for {}", label.subject()))?;
        self.update(secret, |secret| secret.info = info);
        Ok(())
    }

    /// Gives a secret the name and the description of `label`.
    pub async fn rename(&self, label: Label<'_>, secret: Uuid) -> Result<(), Error> {
        let renamed = self
            .platform
            .client
            .rename_secret(secret, &label.new_name(), &label.description())
            .await;
        let info = renamed.during("rename the secret")?;
        self.update(secret, |secret| secret.info = info);
        Ok(())
    }

    /// Deletes what neither `keep` nor any job of the project points at.
    ///
    /// # Errors
    /// [`Error::UsersUnknown`], with nothing deleted, if the key may not read the project's jobs.
    pub async fn retire_all_but(&self, keep: &[Pointer]) -> Result<(), Error> {
        let retirements = match self.secrets().unused(self.platform, keep).await {
            Err(source) if source.is(Kind::Denied) => return Err(Error::UsersUnknown { source }),
            unused => unused?,
        };
        let results = join_all(
            retirements
                .into_iter()
                .map(|retirement| self.retire(retirement)),
        )
        .await;
        results.into_iter().collect()
    }

    async fn retire(&self, retirement: Retirement) -> Result<(), Error> {
        let client = &self.platform.client;
        match retirement {
            Retirement::Version { secret, revision } => {
                let deleted = client.delete_version(secret, revision).await;
                deleted.during(format!("delete version {revision} of the secret {secret}"))?;
                self.update(secret, |secret| {
                    secret
                        .versions
                        .retain(|version| version.revision != revision)
                });
            }
            Retirement::Secret(secret) if self.is_wanted_back(secret) => {
                self.lock().secrets.remove(&secret);
            }
            Retirement::Secret(secret) => {
                client
                    .delete_secret(secret)
                    .await
                    .during(format!("delete the secret {secret}"))?;
                self.lock().secrets.remove(&secret);
            }
        }
        Ok(())
    }

    /// Whether the secret was released, and another resource of this process has made it its own again.
    fn is_wanted_back(&self, secret: Uuid) -> bool {
        self.lock().get(secret).is_some_and(is_released)
            && self.platform.is_claimed(&SecretInUse(secret))
    }

    /// After a failure, waits until the list shows the secrets that this process has made. Terraform drops the
    /// private state of a resource whose create failed, so its destroy has only the list to go by.
    pub async fn wait_until_listed(&self) {
        let secrets = self.secrets();
        let client = &self.platform.client.failing_fast();
        for OwnSecret { info, .. } in secrets.secrets.values() {
            if !self.platform.is_claimed(&MadeSecret(info.id)) {
                continue;
            }
            let list = || client.secrets(secrets.project, "name", &info.name);
            if let Err(error) = client.list_until_shown(info, list).await {
                tracing::warn!(secret = %info.id, "a new secret may not be listed yet: {error}");
                return;
            }
        }
    }

    fn update(&self, id: Uuid, change: impl FnOnce(&mut OwnSecret)) {
        if let Some(secret) = self.lock().secrets.get_mut(&id) {
            change(secret);
        }
    }
}

/// Makes an empty secret, exactly once. `holder` is its owner's tag, or that of an attempt.
async fn create_secret(
    platform: &Platform,
    project: Uuid,
    label: Label<'_>,
    holder: Tag,
) -> Result<OwnSecret, Error> {
    let name = &label.new_name();
    let new = NewSecret {
        project_id: project,
        name,
        path: SECRET_FOLDER,
        description: &label.description(),
        tags: &tags(&[holder, Tag::Slot(label.slot())], &[]),
    };
    let created = platform.client.create_once(
        || platform.client.create_secret(&new),
        |client| async move {
            let mut found = client.secrets(project, "name", name).await?;
            found.retain(|secret| secret.name == *name);
            Ok(found)
        },
        |client, copy: SecretInfo| async move { client.delete_secret(copy.id).await },
    );
    let info = match created
        .await
        .during(format!("create a secret for {}", label.subject()))
    {
        Err(source) if source.is(Kind::Quota) => return Err(Error::QuotaReached { source }),
        created => created?,
    };
    platform.claim(MadeSecret(info.id));
    Ok(OwnSecret {
        info,
        versions: Vec::new(),
        is_recorded: true,
    })
}

/// Adds a version, exactly once.
async fn add_version(
    client: &Client,
    secret: Uuid,
    newest_revision: u32,
    value: &Value,
    note: &str,
) -> scaleway::Result<Version> {
    let added = client.create_once(
        || client.add_version(secret, &value.bytes, note),
        |client| async move {
            let mut found = client.versions(secret).await?;
            found.retain(|version| {
                version.revision > newest_revision && version.description == note
            });
            found.sort_by_key(|version| version.revision);
            Ok(found)
        },
        |client, copy| async move { client.delete_version(secret, copy.revision).await },
    );
    added.await
}
