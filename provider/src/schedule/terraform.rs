//! `provider::scwjobs::next_runs`, and the `timezone` argument of jobs and triggers.

use async_trait::async_trait;
use plugin::{
    Description, Diagnostic, Diagnostics, Function, FunctionSchema, Literal, Type, argument_error,
    parameter,
};

use super::DEFAULT_TIMEZONE;
use crate::{
    rules, schedule,
    terraform::{Attribute, Time},
};

/// The time zone of a job's or a trigger's `schedule`.
pub static TIMEZONE: Attribute<String> = Attribute::<String>::defaulted(
    "timezone",
    Literal::Text(DEFAULT_TIMEZONE),
    "The IANA time zone of `schedule`.",
)
.rule(|name| schedule::time_zone(name).map(drop));

const MAX_COUNT: i64 = 1000;

/// The function `next_runs`.
pub struct NextRuns;

#[async_trait]
impl Function for NextRuns {
    type Input<'a> = (String, String, String, serde_json::Value);
    type Output<'a> = Vec<String>;

    fn schema(&self, _: &mut Diagnostics) -> Option<FunctionSchema> {
        Some(FunctionSchema {
            summary: "The next times at which a schedule fires.".to_owned(),
            description: Description::markdown(
                "Gives the next times at which a schedule fires, in RFC 3339 with the offset of \
                 its time zone. Scaleway does not document what it does when the clocks change, \
                 so times in a skipped or repeated hour are an estimate.",
            ),
            parameters: vec![
                parameter("schedule", Type::String, "Five cron fields."),
                parameter("timezone", Type::String, "An IANA time zone."),
                parameter(
                    "after",
                    Type::String,
                    "An RFC 3339 time, such as `plantimestamp()`. Only later times are given.",
                ),
                parameter(
                    "count",
                    Type::Number,
                    "How many times to give, from 0 to 1000.",
                ),
            ],
            return_type: Type::List(Box::new(Type::String)),
            ..FunctionSchema::default()
        })
    }

    async fn call<'a>(
        &self,
        diagnostics: &mut Diagnostics,
        input: Self::Input<'a>,
    ) -> Option<Vec<String>> {
        let (schedule, timezone, after, count) = input;
        match next_runs(&schedule, &timezone, &after, &count) {
            Ok(times) => Some(times),
            Err(refusal) => {
                diagnostics.add_error(refusal);
                None
            }
        }
    }
}

/// The function itself. An error points at the first argument that is refused.
fn next_runs(
    schedule: &str,
    timezone: &str,
    after: &str,
    count: &serde_json::Value,
) -> Result<Vec<String>, Diagnostic> {
    let cron = schedule::schedule(schedule).map_err(|reason| argument_error(0, reason))?;
    let zone = schedule::time_zone(timezone).map_err(|reason| argument_error(1, reason))?;
    let Time(after) = after.parse().map_err(|reason| argument_error(2, reason))?;
    let count = parse_count(count).map_err(|reason| argument_error(3, reason))?;

    let mut times = Vec::new();
    for time in schedule::fire_times(&cron, zone, after).take(count) {
        times.push(
            time.timestamp()
                .display_with_offset(time.offset())
                .to_string(),
        );
    }
    Ok(times)
}

fn parse_count(number: &serde_json::Value) -> Result<usize, String> {
    let count = number.as_i64().ok_or("Expected a whole number.")?;
    rules::within(count, 0, MAX_COUNT)?;
    Ok(count as usize)
}
