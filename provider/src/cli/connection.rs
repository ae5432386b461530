//! The account that a command works in, and finding a job or a run there.

use std::collections::HashSet;

use scaleway::{
    Client, Id, Region,
    credentials::{Credentials, Origin, Surprise, process_environment},
    jobs::Definition,
};
use uuid::Uuid;

use super::{Failure, screen::Screen, signals, table};
use crate::{
    job,
    message::{Audience, Explain, Message, program},
    platform::Platform,
    run::Inside,
    status,
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
#[command(next_help_heading = "Account")]
pub struct Account {
    /// A profile of Scaleway's config.yaml
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    /// The project's id, instead of the default one
    #[arg(long, global = true, value_name = "UUID")]
    project: Option<Uuid>,
    /// The region, such as fr-par, instead of the default one
    #[arg(long, global = true)]
    region: Option<Region>,
}

impl Account {
    /// The platform that the flags, the environment and config.yaml describe. Ctrl-C ends its requests and waits.
    pub fn connect(&self, screen: &Screen) -> Result<Platform, Failure> {
        let (platform, _) = self.set_up(screen)?;
        listen_for_signals(screen, &platform);
        Ok(platform)
    }

    /// Like [`connect`](Self::connect), but Ctrl-C still ends the process.
    pub fn set_up(&self, screen: &Screen) -> Result<(Platform, Credentials), Failure> {
        let arguments = |name: &str| self.profile.clone().filter(|_| name == "profile");
        let mut credentials = Credentials::resolve(&arguments, &process_environment)?;
        // Unlike an argument of the provider block, a flag wins over the environment.
        if let Some(project) = self.project {
            credentials.project = Some(project);
            note_flag(&mut credentials, "default_project_id", "project");
        }
        if let Some(region) = &self.region {
            credentials.region = region.clone();
            note_flag(&mut credentials, "default_region", "region");
        }
        for surprise in &credentials.surprises {
            screen.warning(&surprise.explain(Audience::CommandLine));
        }
        let client = Client::connect(&credentials)?;
        let platform = Platform::new(client, &credentials).cancelled_by(&screen.interrupt);
        Ok((platform, credentials))
    }

    /// A command line for the user to type next, in the same account.
    pub fn command_line(&self, arguments: &[&str]) -> String {
        let mut words = vec![program()];
        words.extend(self.profile.iter().flat_map(|name| ["--profile", name]));
        words.extend(arguments);
        Vec::from_iter(words.into_iter().map(table::quote)).join(" ")
    }

    /// The same for one that has names in it, and so needs the project and the region too.
    pub fn command_line_in_project(&self, arguments: &[&str]) -> String {
        let project = self.project.as_ref().map(Uuid::to_string);
        let region = self.region.as_ref().map(Region::to_string);
        let mut words = Vec::from_iter(project.iter().flat_map(|id| ["--project", id]));
        words.extend(region.iter().flat_map(|name| ["--region", name]));
        words.extend(arguments);
        self.command_line(&words)
    }
}

/// Records that `flag` gave the setting `key`, so that where else it is set no longer matters.
fn note_flag(credentials: &mut Credentials, key: &'static str, flag: &'static str) {
    let before = credentials.origins.insert(key, Origin::Argument(flag));
    credentials.surprises.retain(|surprise| match surprise {
        Surprise::Overridden { variable, .. } => {
            !matches!(before, Some(Origin::Variable(name)) if name == *variable)
        }
        Surprise::FromActiveProfile { key: its_key, .. } => *its_key != key,
        Surprise::UnreadDefaultProfile(_) => true,
    });
}

pub fn listen_for_signals(screen: &Screen, platform: &Platform) {
    if let Err(error) = signals::listen(platform.clone(), screen.interrupt.clone()) {
        screen.warning(&Message::new(
            "Ctrl-C will not stop what this command starts",
            error.to_string(),
        ));
    }
}

/// The id of the job that `JOB` names. An id costs no request.
pub async fn find_job_id(platform: &Platform, id_or_name: &str) -> Result<Id, Failure> {
    if let Ok(id) = id_or_name.parse() {
        return Ok(id);
    }
    Ok(platform.id(find_job(platform, id_or_name).await?.1.id))
}

/// The job that `JOB` names, and the platform in its region.
pub async fn find_job(
    platform: &Platform,
    id_or_name: &str,
) -> job::Result<(Platform, Definition)> {
    if let Ok(id) = id_or_name.parse::<Id>() {
        let platform = platform.at(&id);
        let job = platform.job(id.uuid).await?;
        return Ok((platform, job));
    }
    let job = job::find_by_name(platform, platform.default_project()?, id_or_name).await?;
    Ok((platform.clone(), job))
}

/// The jobs of these names, ids or patterns, each once, or with none, all of the project.
pub async fn find_jobs(
    screen: &Screen,
    platform: &Platform,
    named: &[String],
) -> job::Result<Vec<status::Job>> {
    let mut jobs = Vec::new();
    for text in named {
        if let Some(pattern) = job::pattern(text)? {
            let matching = job::matching(platform, &pattern).await?;
            jobs.extend(
                matching
                    .into_iter()
                    .map(|job| (platform.region().clone(), job)),
            );
        } else {
            let (platform, job) = find_job(platform, text).await?;
            jobs.push((platform.region().clone(), job));
        }
    }
    let mut seen = HashSet::new();
    jobs.retain(|(_, job)| seen.insert(job.id));
    if named.is_empty() {
        let (project, region) = (platform.default_project()?, platform.region());
        let all = job::list(platform, project).await?;
        jobs.extend(all.into_iter().map(|job| (region.clone(), job)));
        if jobs.is_empty() {
            let region = region.clone();
            screen.warning(&status::NoJob { project, region }.explain(Audience::CommandLine));
        }
    }
    Ok(jobs)
}

/// The run that this process is the program of, which Scaleway names in its environment. `None` outside a job.
pub async fn find_own_run(platform: &Platform) -> Result<Option<Inside>, Failure> {
    let [run, job, region] = ["SCW_SLS_RESOURCE_ID", "SCW_SLS_PARENT_ID", "SCW_SLS_REGION"]
        .map(|name| process_environment(name).filter(|value| !value.is_empty()));
    if run.is_none() && job.is_none() {
        return Ok(None);
    }
    let id = |text: Option<String>| text?.parse::<Uuid>().ok();
    let (Some(run), Some(job)) = (id(run), id(job)) else {
        let detail = "Scaleway sets SCW_SLS_RESOURCE_ID and SCW_SLS_PARENT_ID to the ids of the run and of its job. \
                      Outside a job, unset both.";
        return Err(Failure(Message::new(
            "Cannot tell which run this is",
            detail,
        )));
    };
    let region = region.and_then(|region| region.parse().ok());
    let platform = platform.in_region(region.as_ref().unwrap_or(platform.region()));
    Ok(Some(Inside::find(platform, job, run).await?))
}
