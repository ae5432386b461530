//! `scwjobs_job_run`: the resource, the action of that name, and the data source of past runs.

mod action;
pub mod arguments;
mod data_source;
mod handover;
mod keywords;
mod outputs;
mod preview;
mod private;
mod private_v0;
mod private_v1;
mod region;
mod resource;
mod v0;

pub use self::{action::RunAction, data_source::History, resource::JobRun};
use super::Event;
use crate::terraform::{self, Context};

/// A listener that turns events into Terraform's progress and warnings.
fn listener(cx: &Context) -> impl Fn(Event) + Sync {
    move |event| match event {
        Event::Status(line) | Event::Output(line) => (cx.progress)(scaleway::readable(&line)),
        Event::Pause(_) => {}
        Event::Warning(warning) => terraform::warn(cx, &warning),
    }
}
