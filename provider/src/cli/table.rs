//! Aligned tables, and the forms of what goes in their cells.

use std::io::{self, IsTerminal};

use comfy_table::{Attribute, Cell, Color, ColumnConstraint, ContentArrangement, Table, presets};
use jiff::{Timestamp, tz::TimeZone};
use scaleway::{
    GoDuration,
    runs::{Run, state},
};

use super::screen::escape_controls;
use crate::{message, run::success};

/// Stands in a cell that has nothing to show.
pub const NOTHING: &str = "-";

/// Whether stdout is a terminal whose user has not asked for plain text.
pub fn has_colour() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    io::stdout().is_terminal() && !is_set("NO_COLOR") && !is_dumb
}

/// The columns of the terminal on stdout. A file or a pipe has no limit, and one that reports none has 80.
pub fn width() -> Option<u16> {
    Table::new()
        .width()
        .map(|columns| if columns == 0 { 80 } else { columns })
}

/// A table with no lines, which wraps its cells to fit a terminal.
pub fn table(headers: &[&str]) -> Table {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    if !has_colour() {
        table.force_no_tty();
    }
    if let Some(width) = width() {
        table.set_width(width);
    }
    if !headers.is_empty() {
        table.set_header(
            headers
                .iter()
                .map(|header| Cell::new(header).add_attribute(Attribute::Bold)),
        );
    }
    table
}

/// The table as text. The columns in `whole` are never wrapped, so that they can be copied.
pub fn render(mut table: Table, whole: &[usize]) -> String {
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if whole.contains(&index) {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.trim_fmt()
}

/// A cell for text that comes from the API.
pub fn text(text: &str) -> Cell {
    Cell::new(escape_controls(text))
}

/// The run's state and, if it has failed, why.
pub fn state(run: &Run) -> Cell {
    match run.state.as_str() {
        state::SUCCEEDED if success::succeeded_as_marked(run) => text(&run.state).fg(Color::Green),
        _ if success::succeeded_as_marked(run) => {
            text(&format!("{}: {}", state::SUCCEEDED, success::in_brief(run))).fg(Color::Green)
        }
        _ if run.has_ended() && run.is_cancelled() => text("cancelled"),
        _ if run.has_ended() => {
            text(&format!("{}: {}", run.state, success::in_brief(run))).fg(Color::Red)
        }
        _ => text(&run.state).fg(Color::Yellow),
    }
}

/// In the local time zone, which it names.
pub fn time(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime(format)
        .to_string()
}

pub fn minute(at: Option<Timestamp>) -> String {
    at.map_or(NOTHING.to_owned(), message::minute)
}

/// As a flag takes it: in days, if it is several whole ones.
pub fn period(period: std::time::Duration) -> String {
    match period.as_secs() {
        seconds @ 172_800.. if seconds % 86_400 == 0 => format!("{}d", seconds / 86_400),
        _ => GoDuration(period).to_string(),
    }
}

/// In the one or two largest units, as in `3h20m`.
pub fn roughly(from: Timestamp, to: Timestamp) -> String {
    let seconds = to.duration_since(from).as_secs().max(0).unsigned_abs();
    match seconds {
        ..3600 => GoDuration(std::time::Duration::from_secs(seconds)).to_string(),
        3600..172_800 => GoDuration(std::time::Duration::from_mins(seconds / 60)).to_string(),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// How long the run's program has taken, or has been going by `now`.
pub fn duration(run: &Run, now: Timestamp) -> String {
    let end = run.ended_at().unwrap_or(now);
    run.started_at
        .map_or(NOTHING.to_owned(), |began| roughly(began, end))
}

/// Words as a shell would take them.
pub fn words(words: &[String]) -> String {
    if words.is_empty() {
        return NOTHING.to_owned();
    }
    Vec::from_iter(words.iter().map(|word| quote(word))).join(" ")
}

/// A word as a shell would take it, with no control character.
pub fn quote(word: &str) -> String {
    if word.contains(char::is_control) {
        return format!("$'{}'", word.as_bytes().escape_ascii());
    }
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
