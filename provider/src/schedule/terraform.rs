//! `provider::scwjobs::next_runs`.

use async_trait::async_trait;
use plugin::{
    Description, Diagnostics, Function, FunctionSchema, Literal, Type, argument_error, parameter,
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

const MOST: i64 = 1000;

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
        let times = || {
            let schedule = schedule::schedule(&schedule).map_err(|reason| (0, reason))?;
            let zone = schedule::time_zone(&timezone).map_err(|reason| (1, reason))?;
            let Time(after) = after.parse().map_err(|reason| (2, reason))?;
            let count = count
                .as_i64()
                .ok_or((3, "Expected a whole number.".to_owned()))?;
            rules::within(count, 0, MOST).map_err(|reason| (3, reason))?;
            let times = schedule::fire_times(&schedule, zone, after).take(count as usize);
            Ok(times
                .map(|time| {
                    time.timestamp()
                        .display_with_offset(time.offset())
                        .to_string()
                })
                .collect())
        };
        times()
            .map_err(|(index, reason)| diagnostics.add_error(argument_error(index, reason)))
            .ok()
    }
}
