//! The news as a chat message. It has names, times, reasons and commands, and nothing that a job ran or printed. No I/O.

use jiff::Timestamp;
use scaleway::Id;
use serde_json::{Value as Json, json};

use super::{Item, News};
use crate::{
    message::minute,
    status::{Kind, Problem, words},
};

/// In bytes, for the lines of all sections. Slack splits a text of over 4000 characters.
const ROOM: usize = 3600;
/// In each list of the JSON, which a webhook may refuse if it is too large.
const MOST_LISTED: usize = 1000;
const LONGEST_NAME: usize = 60;

type Wording<'a> = &'a dyn Fn(&Item) -> String;

pub fn body(news: &News, now: Timestamp) -> Json {
    let to_json = |item: &Item| words::to_json(&item.job, &item.name, &item.problem);
    let problems = news.arisen.iter().chain(&news.standing);
    let cut = [problems.clone().count(), news.resolved.len()]
        .map(|count| count.saturating_sub(MOST_LISTED));
    json!({
        "text": text(news, now),
        "left_out": news.left_out + cut.iter().sum::<usize>(),
        "problems": Json::from_iter(problems.take(MOST_LISTED).map(to_json)),
        "resolved": Json::from_iter(news.resolved.iter().take(MOST_LISTED).map(to_json)),
    })
}

/// For a monitor whose `run` has not found the jobs that it is to watch.
pub fn blindness(run: &Id, name: &str) -> Json {
    let text = format!(
        "No job is being watched: {} cannot find one of those that it was given.\n  `scwjobs logs {run}`",
        inert(name)
    );
    json!({ "text": text, "left_out": 0, "problems": [], "resolved": [] })
}

fn text(news: &News, now: Timestamp) -> String {
    let with_remedy = |item: &Item| {
        let ending = item.problem.ending.as_deref().map(inert);
        let mut problem = item.problem.clone();
        problem.ending = ending;
        format!(
            "{}: {}\n  `{}`",
            subject(item),
            words::describe(&problem, now),
            command(item)
        )
    };
    let in_brief = |item: &Item| {
        let Problem { kind, at, run, .. } = &item.problem;
        let which = match kind {
            Kind::Missed => format!(", the firing of {}", minute(*at)),
            _ if run.is_some() => format!(", the run of {}", minute(*at)),
            _ => String::new(),
        };
        format!("{} ({}{which})", subject(item), kind.name())
    };
    let sections: [(&str, &[Item], Wording<'_>); 3] = [
        (
            "New problems with Serverless Jobs:",
            &news.arisen,
            &with_remedy,
        ),
        ("Still not resolved:", &news.standing, &with_remedy),
        ("Resolved:", &news.resolved, &in_brief),
    ];
    let sections = Vec::from_iter(
        sections
            .into_iter()
            .filter(|(_, items, _)| !items.is_empty()),
    );
    let texts = sections.iter().map(|(heading, items, line)| {
        format!("{heading}{}", lines(items, line, ROOM / sections.len()))
    });
    let more = format!(
        "Up to {} earlier ones are left out. See `scwjobs runs`.",
        news.left_out
    );
    Vec::from_iter(texts.chain((news.left_out > 0).then_some(more))).join("\n\n")
}

/// A line for the newest of each job's problems of one kind, so that no job crowds the others out.
fn lines(items: &[Item], line: Wording<'_>, room: usize) -> String {
    let mut items = Vec::from_iter(items);
    let group = |item: &Item| {
        (
            item.name.clone(),
            item.job.uuid,
            item.problem.kind,
            item.problem.trigger.clone(),
        )
    };
    items.sort_by_cached_key(|item| (group(item), item.problem.at));
    let (mut text, mut left) = (String::new(), items.len());
    for alike in items.chunk_by(|a, b| group(a) == group(b)) {
        let mut next = format!("\n• {}", line(alike[alike.len() - 1]));
        if alike.len() > 1 {
            next += &format!("\n  And {} more like it.", alike.len() - 1);
        }
        if text.len() + next.len() > room {
            return text + &format!("\n• And {left} more. See `scwjobs status`.");
        }
        text += &next;
        left -= alike.len();
    }
    text
}

fn subject(item: &Item) -> String {
    match &item.problem.trigger {
        Some(trigger) => format!("{}, trigger {}", inert(&item.name), inert(trigger)),
        None => inert(&item.name),
    }
}

fn command(Item { job, problem, .. }: &Item) -> String {
    match words::next_command(job, problem) {
        // Making up for it takes the trigger's arguments, which `status` shows.
        _ if problem.kind == Kind::Missed && problem.trigger.is_some() => {
            format!("scwjobs status --job {job}")
        }
        Some(words) => format!("scwjobs {}", words.join(" ")),
        None => "terraform apply".to_owned(),
    }
}

/// Text from the API, with the full-width twin of each sign that could mention somebody or be markup.
fn inert(text: &str) -> String {
    const FULL_WIDTH: u32 = 0xFEE0;

    let twin = |character: char| match character {
        '-' | '_' => character,
        _ if character.is_ascii_punctuation() => {
            char::from_u32(character as u32 + FULL_WIDTH).unwrap_or(' ')
        }
        _ if character.is_alphanumeric() => character,
        _ => ' ',
    };
    text.chars().take(LONGEST_NAME).map(twin).collect()
}
