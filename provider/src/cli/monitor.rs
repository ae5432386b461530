//! The command `monitor`.

use std::process::ExitCode;

use scaleway::{
    credentials::process_environment,
    webhook::{self, Webhook},
};

use super::{
    Account, Failure,
    connection::{find_jobs, find_own_run},
    flags::refuse_usage,
    screen::Screen,
    status::Judged,
};
use crate::{
    message::{Audience, Explain, Message},
    monitor::{self, HEARTBEAT_VARIABLE, Listeners, News, Passed, WEBHOOK_VARIABLE},
};

/// Tells the webhook what is new, and then requests the heartbeat. The status is 1 if there is no job.
///
/// # Errors
/// If a job cannot be judged, or the webhook has not taken the message.
pub async fn main(screen: &Screen, account: &Account, judged: Judged) -> Result<ExitCode, Failure> {
    let webhook = match webhook_in(WEBHOOK_VARIABLE) {
        Some(Ok(webhook)) => webhook,
        Some(Err(cause)) => refuse_usage(format!("{WEBHOOK_VARIABLE} {cause}. {}", cause.remedy())),
        None => refuse_usage(format!(
            "Set {WEBHOOK_VARIABLE} to the URL of an incoming webhook, such as Slack's."
        )),
    };
    let platform = account.connect(screen)?;
    let inside = find_own_run(&platform).await?;
    let found = find_jobs(screen, &platform, &judged.job).await;
    if let (Err(error), Some(inside)) = (&found, &inside)
        && error.is_about_the_name()
    {
        screen.error(&error.explain(Audience::CommandLine));
        monitor::tell_of_blindness(inside, &webhook).await?;
        return Ok(ExitCode::from(monitor::BLIND));
    }
    let jobs = found?;
    if jobs.is_empty() {
        return Ok(ExitCode::FAILURE);
    }

    let warn_of_heartbeat = |cause: webhook::Error| {
        let detail = format!("{HEARTBEAT_VARIABLE} {cause}. {}", cause.remedy());
        screen.warning(&Message::new("The heartbeat was not taken", detail));
    };
    let heartbeat =
        webhook_in(HEARTBEAT_VARIABLE).and_then(|it| it.map_err(warn_of_heartbeat).ok());
    let listeners = Listeners { webhook, heartbeat };
    let (count, criteria) = (jobs.len(), judged.criteria(screen));
    let Passed { news, missed_beat } =
        monitor::pass(&platform, jobs, criteria, inside.as_ref(), &listeners).await?;
    if news.is_empty() {
        screen.output(&format!("Nothing new about {count} job(s)."));
    } else {
        let News {
            arisen,
            standing,
            resolved,
            ..
        } = news;
        let (problems, resolved) = (arisen.len() + standing.len(), resolved.len());
        screen.output(&format!(
            "Told of {problems} problem(s), and of {resolved} resolved."
        ));
    }
    if let Some(cause) = missed_beat {
        warn_of_heartbeat(cause);
    }
    Ok(ExitCode::SUCCESS)
}

fn webhook_in(variable: &str) -> Option<Result<Webhook, webhook::Error>> {
    let url = process_environment(variable).filter(|url| !url.trim().is_empty())?;
    Some(Webhook::connect(&url))
}
