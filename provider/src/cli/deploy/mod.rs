//! The command `deploy`.

mod report;

use clap::{ArgGroup, builder::NonEmptyStringValueParser};

use self::report::Report;
use super::{
    Account, Failure,
    flags::refuse_usage,
    screen::{Screen, paragraph},
};
use crate::{deploy, image, rules, run::Event};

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
        Event::Output(line) if arguments.json => screen.remark(&(scaleway::readable(&line) + "\n")),
        event => screen.show(event),
    };
    let outcome = if arguments.dry_run {
        deploy::look_for_more(&mut fleet).await?;
        Ok(())
    } else {
        Box::pin(deploy::deploy(&mut fleet, arguments.logs, &listener)).await
    };
    screen.finish_status();

    let report = Report {
        account,
        fleet: &fleet,
        way_back: deploy::way_back(&fleet).await,
        is_dry_run: arguments.dry_run,
        error: outcome.err(),
    };
    if arguments.json {
        screen.output_json(&report.json());
    } else {
        screen.output(&report.text());
    }
    report
        .failure()
        .map_or(Ok(()), |message| Err(Failure(message)))
}
