//! The command `deploy`.

use clap::{ArgGroup, builder::NonEmptyStringValueParser};
use scaleway::registry::Image;
use serde_json::{Value as Json, json};

use super::{
    Account, Failure,
    flags::refuse_usage,
    screen::{Screen, escape_controls, paragraph},
    table,
};
use crate::{
    deploy::{self, FirstRun, Fleet, Member, Rollback},
    image,
    message::{Audience, Explain},
    rules,
    run::Event,
};

/// How many digits of a digest a table shows.
const SHOWN_DIGITS: usize = 12;

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("jobs").args(["first", "job"]).required(true).multiple(true))]
pub struct Arguments {
    /// The image, by its tag or its digest. The jobs get it by its digest
    #[arg(long, value_name = "REF")]
    image: String,
    /// A job that gets the image and runs once before any other gets it, such as a migration
    #[arg(long, value_name = "JOB", value_parser = NonEmptyStringValueParser::new())]
    first: Option<String>,
    /// A job to give the image: a name, an id, or a pattern such as 'app-*' for those that already run its repository. Can be repeated
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    job: Vec<String>,
    /// Print the log of the first job's run as it goes
    #[arg(long, requires = "first")]
    logs: bool,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON. The log then goes to stderr
    #[arg(long)]
    json: bool,
}

/// Deploys the image, and prints what each job has then, also after a failure.
///
/// # Errors
/// Unless the first job's run has succeeded, and every job has the image.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    // Not by clap, whose error would quote any password in it.
    if let Err(reason) = rules::image(&arguments.image) {
        refuse_usage(format!("--image: {reason}"));
    }
    let platform = account.connect(screen)?;
    let image = image::pin(&platform, &arguments.image).await?.reference;
    let first = arguments.first.as_deref();
    let mut fleet = deploy::select(&platform, &image, first, &arguments.job).await?;
    if !fleet.passed_over.is_empty() {
        let names = fleet.passed_over.join(", ");
        screen.remark(&paragraph(
            "",
            &format!("Passing over those that run another repository: {names}."),
        ));
    }

    let listener = |event| match event {
        Event::Output(line) if arguments.json => screen.remark(&format!("{line}\n")),
        event => screen.show(event),
    };
    let outcome = if arguments.dry_run {
        Ok(deploy::rehearse(&mut fleet).await?)
    } else {
        Box::pin(deploy::deploy(&mut fleet, arguments.logs, &listener)).await
    };
    screen.finish_status();

    let report = Report {
        account,
        arguments: &arguments,
        fleet: &fleet,
        has_succeeded: outcome.is_ok(),
    };
    if arguments.json {
        screen.output_json(&report.json());
    } else {
        screen.output(&report.text());
    }
    outcome.map_err(|error| {
        Failure(
            error
                .explain(Audience::CommandLine)
                .and(report.what_is_left()),
        )
    })
}

struct Report<'a> {
    account: &'a Account,
    arguments: &'a Arguments,
    fleet: &'a Fleet,
    has_succeeded: bool,
}

impl Report<'_> {
    /// What the job has now, if that is known, or would get.
    fn new_image<'m>(&'m self, member: &'m Member) -> Option<&'m str> {
        if self.arguments.dry_run {
            Some(&self.fleet.image)
        } else {
            member.image()
        }
    }

    /// How many jobs have the image, or may.
    fn deployed(&self) -> usize {
        let may_have_it = |member: &&Member| {
            self.new_image(member)
                .is_none_or(|image| image == self.fleet.image)
        };
        self.fleet.members().filter(may_have_it).count()
    }

    fn what_is_left(&self) -> String {
        match self.deployed() {
            0 => "No job has the new image.".to_owned(),
            count => format!(
                "The deploy is not finished, and {count} of {} job(s) may have the new image. The same command \
                 finishes it.",
                self.fleet.members().count()
            ),
        }
    }

    fn rollbacks(&self) -> Vec<Rollback<'_>> {
        let mut rollbacks = self.fleet.rollbacks();
        rollbacks.retain(|_| self.deployed() > 0);
        rollbacks
    }

    /// `None` if the old image was the very tag that now names the new one.
    fn command(&self, rollback: &Rollback<'_>) -> Option<String> {
        if Image::new(rollback.image) == Image::new(&self.arguments.image) {
            return None;
        }
        let mut words = vec!["deploy", "--image", rollback.image];
        words.extend(rollback.first.iter().flat_map(|job| ["--first", job]));
        words.extend(rollback.others.iter().flat_map(|job| ["--job", job]));
        Some(self.account.command_line_in_project(&words))
    }

    fn text(&self) -> String {
        let last_column = if self.has_succeeded {
            "NEW IMAGE"
        } else {
            "IMAGE NOW"
        };
        let mut table = table::table(&["JOB", "OLD IMAGE", last_column]);
        for member in self.fleet.members() {
            let new_image = match self.new_image(member) {
                Some(image) if image == member.old_image => "unchanged",
                Some(image) => shortened(image),
                None => "unknown",
            };
            table.add_row(
                [&member.job.name, shortened(&member.old_image), new_image].map(table::text),
            );
        }
        let mut paragraphs = Vec::from_iter(self.about_first_run());
        paragraphs.extend(
            self.rollbacks()
                .iter()
                .map(|each| self.about_rollback(each)),
        );
        if self.arguments.dry_run {
            paragraphs.push("This was a dry run: nothing has changed.".to_owned());
        }
        let mut text = table::render(table, &[0]);
        for paragraph in paragraphs {
            text += &format!("\n\n{}", escape_controls(&paragraph));
        }
        text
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
                .arguments
                .dry_run
                .then(|| format!("{job} would run first.")),
        }
    }

    fn about_rollback(&self, rollback: &Rollback<'_>) -> String {
        let image = rollback.image;
        match self.command(rollback) {
            None => {
                format!("No command rolls back to {image}, since that tag names the new image.")
            }
            Some(command) if Image::new(image).has_digest() => {
                format!("To roll back:\n  {command}")
            }
            Some(command) => {
                format!("To roll back, unless that tag has been pushed again:\n  {command}")
            }
        }
    }

    fn json(&self) -> Json {
        let job = |member: &Member| {
            json!({
                "id": member.id().to_string(),
                "name": member.job.name,
                "old_image": member.old_image,
                "new_image": self.new_image(member),
            })
        };
        let run = self.fleet.first_run.as_ref();
        json!({
            "image": self.fleet.image,
            "succeeded": self.has_succeeded,
            "dry_run": self.arguments.dry_run,
            "run": run.map(|run| json!({ "id": run.id.to_string(), "skipped": run.is_earlier })),
            "jobs": self.fleet.members().map(job).collect::<Json>(),
            "passed_over": self.fleet.passed_over,
            "rollback": self.rollbacks().iter().filter_map(|each| self.command(each)).collect::<Json>(),
        })
    }
}

fn shortened(image: &str) -> &str {
    const MARK: &str = "@sha256:";

    let end = image.find(MARK).map(|at| at + MARK.len() + SHOWN_DIGITS);
    end.and_then(|end| image.get(..end)).unwrap_or(image)
}
