//! `tracing` events as the JSON lines on stderr that Terraform shows under `TF_LOG`.

use std::{
    cell::RefCell,
    env, fmt,
    io::{self, Write},
    panic,
};

use serde_json::{Map, Value as Json};
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

thread_local! {
    static LAST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn install(crates: &[&str]) {
    // The default hook prints the panic's message, which may quote a secret.
    panic::set_hook(Box::new(|info| {
        LAST_PANIC.set(info.location().map(ToString::to_string));
        tracing::error!("panic at {}", last_panic());
    }));

    let wanted = env::vars_os().any(|(name, _)| name.to_string_lossy().starts_with("TF_LOG"));
    if wanted {
        let ours = Targets::new()
            .with_target(env!("CARGO_CRATE_NAME"), Level::TRACE)
            .with_targets(crates.iter().map(|&name| (name, Level::TRACE)));
        let subscriber = tracing_subscriber::registry().with(JsonLines.with_filter(ours));
        let _ = tracing::subscriber::set_global_default(subscriber);
    }
}

/// Where this thread last panicked.
pub fn last_panic() -> String {
    LAST_PANIC.with_borrow(|place| place.as_deref().unwrap_or("an unknown place").to_owned())
}

struct JsonLines;

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = event.metadata().level().as_str().to_lowercase();
        let mut line = Map::from_iter([("@level".to_owned(), level.into())]);
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let key = match field.name() {
                "message" => "@message",
                other => other,
            };
            line.insert(key.to_owned(), format!("{value:?}").into());
        });
        // Once Terraform is gone there is nobody to tell.
        let _ = io::stderr().write_all(format!("{}\n", Json::Object(line)).as_bytes());
    }
}
