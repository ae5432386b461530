//! Finding the jobs of a deploy, by their names, their ids or patterns.

use std::collections::HashSet;

use futures::future::try_join_all;
use glob::Pattern;
use scaleway::{Id, jobs::Definition, registry::Image};

use super::{Error, Fleet, Member};
use crate::{
    job,
    platform::{During, Freshness, Lookup, Platform},
};

/// What one `--first` or `--job` stands for.
#[derive(Default)]
struct Selection {
    taken: Vec<Member>,
    passed_over: Vec<String>,
    pattern: Option<Pattern>,
}

/// The fleet that is to get the pinned `image`. Each job is read by its id, since a list may show an image that it
/// no longer has.
///
/// # Errors
/// If one of `first` and `others` stands for no job, or `first` for several.
pub async fn select(
    platform: &Platform,
    image: &str,
    first: Option<&str>,
    others: &[String],
) -> Result<Fleet, Error> {
    let texts = first.into_iter().chain(others.iter().map(String::as_str));
    let selections = try_join_all(texts.map(|text| find(platform, image, text))).await?;
    if let (Some(pattern), Some(Selection { taken, .. })) = (first, selections.first())
        && taken.len() > 1
    {
        return Err(Error::SeveralFirst {
            pattern: pattern.to_owned(),
            names: taken.iter().map(|each| each.job.name.clone()).collect(),
        });
    }

    let (mut members, mut passed_over, mut patterns) = (Vec::new(), Vec::new(), Vec::new());
    for selection in selections {
        members.extend(selection.taken);
        passed_over.extend(selection.passed_over);
        patterns.extend(selection.pattern);
    }
    let mut seen = HashSet::new();
    members.retain(|member| seen.insert(member.job.id));
    passed_over.retain(|name| members.iter().all(|member| member.job.name != *name));
    passed_over.sort();
    passed_over.dedup();

    let first = first.map(|_| members.remove(0));
    let mut fleet = Fleet {
        platform: platform.clone(),
        image: image.to_owned(),
        first_run: first.as_ref().and_then(Member::earlier_run),
        first,
        others: members,
        patterns,
        passed_over,
        left_behind: Vec::new(),
    };
    fleet.correct_old_images();
    Ok(fleet)
}

/// Lists the project's jobs again, for those that stay on another image of the repository.
///
/// # Errors
/// If a pattern matches one, which the first list did not show yet.
pub async fn look_for_more(fleet: &mut Fleet) -> Result<(), Error> {
    let image = Image::new(&fleet.image);
    let is_left_behind = |job: &Definition| {
        let its = Image::new(&job.image_uri);
        its.shares_repository_with(&image)
            && its != image
            && fleet.members().all(|each| each.job.id != job.id)
    };
    // Jobs that are given by their ids need neither a project nor the right to list it.
    let Ok(project) = fleet.platform.default_project() else {
        return Ok(());
    };
    let platform = fleet.platform.failing_fast();
    let listed = match platform
        .jobs(project, Freshness::Fresh, is_left_behind)
        .await
    {
        Err(_) if fleet.patterns.is_empty() => Vec::new(),
        listed => listed.during("list the project's jobs")?,
    };
    let mut names = Vec::new();
    for job in listed {
        if !fleet
            .patterns
            .iter()
            .any(|pattern| pattern.matches(&job.name))
        {
            names.push(job.name);
            continue;
        }
        let now = fleet.platform.look_up_job(project, job.id).await?;
        if now.found().is_some_and(is_left_behind) {
            return Err(Error::NewMatch { job: job.name });
        }
    }
    fleet.left_behind = names;
    Ok(())
}

async fn find(platform: &Platform, image: &str, text: &str) -> Result<Selection, Error> {
    if let Some(pattern) = job::pattern(text)? {
        return matching(platform, image, pattern).await;
    }
    let id = match text.parse::<Id>() {
        Ok(id) => id,
        Err(_) => platform.id(named(platform, text).await?.id),
    };
    let platform = platform.at(&id);
    let job = platform.job(id.uuid).await?;
    Ok(Selection {
        taken: vec![Member::new(platform, job, text.to_owned(), image)],
        ..Selection::default()
    })
}

/// All names share one list, unless that leaves a doubt.
async fn named(platform: &Platform, name: &str) -> Result<Definition, Error> {
    let project = platform.default_project()?;
    let mut listed = job::list(platform, project).await?;
    listed.retain(|job| job.name == name);
    match <[Definition; 1]>::try_from(listed) {
        Ok([job]) => Ok(job),
        Err(_) => Ok(job::find_by_name(platform, project, name).await?),
    }
}

async fn matching(platform: &Platform, image: &str, pattern: Pattern) -> Result<Selection, Error> {
    let listed = job::matching(platform, &pattern).await?;
    let lookups = listed
        .iter()
        .map(|job| platform.look_up_job(job.project_id, job.id));

    let mut selection = Selection::default();
    for lookup in try_join_all(lookups).await? {
        let Lookup::Found(job) = lookup else { continue };
        if !Image::new(&job.image_uri).shares_repository_with(&Image::new(image)) {
            selection.passed_over.push(job.name);
            continue;
        }
        let label = match listed.iter().filter(|each| each.name == job.name).count() {
            1 => job.name.clone(),
            _ => platform.id(job.id).to_string(),
        };
        selection
            .taken
            .push(Member::new(platform.clone(), *job, label, image));
    }
    if selection.taken.is_empty() {
        return Err(Error::NoMatch {
            pattern: pattern.to_string(),
            passed_over: selection.passed_over,
        });
    }
    selection.pattern = Some(pattern);
    Ok(selection)
}
