//! What `deploy` prints.

use scaleway::registry::Image;
use serde_json::{Value as Json, json};

use crate::{
    cli::{Account, screen::escape_controls, table},
    deploy::{Error, FirstRun, Fleet, Member, Rollback, WayBack},
    message::{Audience, Explain, Message},
};

/// How many digits of a digest a table shows.
const SHOWN_DIGITS: usize = 12;

pub struct Report<'a> {
    pub account: &'a Account,
    pub fleet: &'a Fleet,
    pub way_back: WayBack,
    pub is_dry_run: bool,
    pub error: Option<Error>,
}

impl Report<'_> {
    /// What the job has now, if that is known, or would get.
    fn new_image<'m>(&'m self, member: &'m Member) -> Option<&'m str> {
        if self.is_dry_run {
            Some(&self.fleet.image)
        } else {
            member.image()
        }
    }

    /// How many jobs have the image, or may.
    fn deployed(&self) -> usize {
        let images = self.fleet.members().map(|member| self.new_image(member));
        images
            .filter(|image| image.is_none_or(|image| image == self.fleet.image))
            .count()
    }

    fn rollbacks(&self) -> &[Rollback] {
        if self.deployed() == 0 {
            return &[];
        }
        &self.way_back.rollbacks
    }

    fn command(&self, rollback: &Rollback) -> String {
        let mut words = vec!["deploy", "--image", &rollback.image];
        words.extend(rollback.first.iter().flat_map(|job| ["--first", job]));
        words.extend(rollback.others.iter().flat_map(|job| ["--job", job]));
        self.account.command_line_in_project(&words)
    }

    /// Why it has failed, and how far it got.
    pub fn failure(&self) -> Option<Message> {
        let error = self.error.as_ref()?;
        let total = self.fleet.members().count();
        let mut standing = match self.deployed() {
            0 => "No job has the new digest.".to_owned(),
            count => format!(
                "The deploy is not finished, and {count} of {total} job(s) may have the new image."
            ),
        };
        if !self.way_back.on_moved_tags.is_empty() {
            let names = self.way_back.on_moved_tags.join(", ");
            standing += &format!(
                " The old image of {names} is a tag that names the new one, so they run that anyway."
            );
        }
        Some(error.explain(Audience::CommandLine).and(standing))
    }

    pub fn text(&self) -> String {
        let last_column = if self.error.is_none() {
            "NEW IMAGE"
        } else {
            "IMAGE NOW"
        };
        let mut table = table::table(&["JOB", "OLD IMAGE", last_column]);
        for member in self.fleet.members() {
            let new_image = match self.new_image(member) {
                Some(image) if image == member.old_image() => "the same",
                Some(image) => shortened(image),
                None => "unknown",
            };
            table.add_row(
                [&member.job.name, shortened(member.old_image()), new_image].map(table::text),
            );
        }
        let mut text = table::render(table, &[0]);
        for paragraph in self.paragraphs() {
            text += &format!("\n\n{}", escape_controls(&paragraph));
        }
        text
    }

    fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = Vec::from_iter(self.about_first_run());
        let mut name = |words: &str, names: &[String]| {
            paragraphs
                .extend((!names.is_empty()).then(|| format!("{words}: {}.", names.join(", "))));
        };
        name(
            "Not selected, and on another image of this repository",
            &self.fleet.left_behind,
        );
        if self.deployed() > 0 {
            name(
                "These had this image already, and are taken to have had the first job's old one",
                &self.way_back.assumed,
            );
            name(
                "No way back is known for those that had this image already",
                &self.way_back.unknown,
            );
            name(
                "No way back is known for those whose old tag names this image",
                &self.way_back.on_moved_tags,
            );
        }
        paragraphs.extend(self.about_rollbacks());
        if self.is_dry_run {
            paragraphs.push("This was a dry run: nothing has changed.".to_owned());
        }
        paragraphs
    }

    fn about_first_run(&self) -> Option<String> {
        let job = &self.fleet.first.as_ref()?.job.name;
        match &self.fleet.first_run {
            Some(FirstRun {
                id,
                is_earlier: true,
            }) => Some(format!(
                "The run of {job} is skipped, since its latest deploy was of this image and succeeded: {id}."
            )),
            Some(FirstRun { id, .. }) => Some(format!("The run of {job} has succeeded: {id}.")),
            None => self
                .is_dry_run
                .then(|| format!("A run of {job} would have to succeed first.")),
        }
    }

    fn about_rollbacks(&self) -> Option<String> {
        let rollbacks = self.rollbacks();
        let mut text = match rollbacks.len() {
            0 => return None,
            1 => "To roll back".to_owned(),
            _ => "To roll back, run each of these".to_owned(),
        };
        if rollbacks
            .iter()
            .any(|each| !Image::new(&each.image).has_digest())
        {
            text += ", unless that tag has been pushed again";
        }
        let commands: Vec<_> = rollbacks.iter().map(|each| self.command(each)).collect();
        Some(format!("{text}:\n  {}", commands.join("\n  ")))
    }

    pub fn json(&self) -> Json {
        let job = |member: &Member| {
            json!({
                "id": member.id().to_string(),
                "name": member.job.name,
                "old_image": member.old_image(),
                "new_image": self.new_image(member),
            })
        };
        let run = self.fleet.first_run.as_ref();
        json!({
            "image": self.fleet.image,
            "dry_run": self.is_dry_run,
            "error": self.failure().map(|message| message.to_string()),
            "run": run.map(|run| json!({ "id": run.id.to_string(), "skipped": run.is_earlier })),
            "jobs": self.fleet.members().map(job).collect::<Json>(),
            "passed_over": self.fleet.passed_over,
            "left_behind": self.fleet.left_behind,
            "no_way_back": ([&self.way_back.unknown[..], &self.way_back.on_moved_tags].concat()),
            "rollback": self.rollbacks().iter().map(|each| self.command(each)).collect::<Json>(),
        })
    }
}

fn shortened(image: &str) -> &str {
    const MARK: &str = "@sha256:";

    let end = image.find(MARK).map(|at| at + MARK.len() + SHOWN_DIGITS);
    end.and_then(|end| image.get(..end)).unwrap_or(image)
}
