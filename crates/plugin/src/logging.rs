//! `tracing` events as the JSON lines on stderr that Terraform shows under `TF_LOG`.

use std::{
    cell::RefCell,
    env,
    error::Error,
    fmt,
    io::{self, Write},
    panic, process,
    sync::atomic::{AtomicU64, Ordering},
};

use serde_json::{Map, Value as Json};
use tracing::{
    Event, Level, Span, Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id},
};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
    registry::LookupSpan,
};

use crate::diagnostics::escape_controls;

thread_local! {
    static LAST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// What Terraform has asked of a resource, a data source, an action or a list resource.
#[derive(Clone, Copy)]
pub enum Operation {
    Validate,
    Upgrade,
    Read,
    Plan,
    Create,
    Update,
    Delete,
    Import,
    Move,
    Invoke,
    List,
}

impl Operation {
    fn name(self) -> &'static str {
        match self {
            Self::Validate => "validate",
            Self::Upgrade => "upgrade",
            Self::Read => "read",
            Self::Plan => "plan",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Import => "import",
            Self::Move => "move",
            Self::Invoke => "invoke",
            Self::List => "list",
        }
    }

    /// A span whose fields are on every line that is logged within it.
    pub fn span(self, type_name: &str) -> Span {
        static REQUESTS: AtomicU64 = AtomicU64::new(1);

        // One command starts several provider processes, which share its log.
        let number = REQUESTS.fetch_add(1, Ordering::Relaxed);
        tracing::info_span!(
            "operation",
            tf_resource_type = type_name,
            tf_operation = self.name(),
            tf_req_id = format!("{}-{number}", process::id()),
        )
    }
}

/// Keeps panics' messages off stderr and, if a `TF_LOG` variable is set, logs the events of `crates`
/// and of this one.
pub fn install(crates: &[&str]) {
    // The default hook prints the panic's message, which may quote a secret.
    panic::set_hook(Box::new(|info| {
        LAST_PANIC.set(info.location().map(ToString::to_string));
        tracing::error!("panic at {}", last_panic());
    }));

    let is_wanted = env::vars_os().any(|(name, _)| name.to_string_lossy().starts_with("TF_LOG"));
    if !is_wanted {
        return;
    }
    let targets = Targets::new()
        .with_target(env!("CARGO_CRATE_NAME"), Level::TRACE)
        .with_targets(crates.iter().map(|&name| (name, Level::TRACE)));
    let subscriber = tracing_subscriber::registry().with(JsonLines.with_filter(targets));
    if let Err(error) = tracing::subscriber::set_global_default(subscriber) {
        tracing::debug!(%error, "logging through the provider's own subscriber");
    }
}

/// Where this thread last panicked.
pub fn last_panic() -> String {
    LAST_PANIC.with_borrow(|place| place.as_deref().unwrap_or("an unknown place").to_owned())
}

/// The fields of a span or an event, under the keys that Terraform's log reader expects.
#[derive(Default)]
struct Fields(Map<String, Json>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        let key = match field.name() {
            "message" => "@message",
            other => other,
        };
        self.0.insert(key.to_owned(), escape_controls(value).into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_error(&mut self, field: &Field, error: &(dyn Error + 'static)) {
        let mut chain = error.to_string();
        let mut next = error.source();
        while let Some(cause) = next {
            chain = format!("{chain}: {cause}");
            next = cause.source();
        }
        self.record_str(field, &chain);
    }
}

struct JsonLines;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JsonLines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Fields::default();
        let level = event.metadata().level().as_str().to_lowercase();
        line.0.insert("@level".to_owned(), level.into());
        if let Some(scope) = context.event_scope(event) {
            for span in scope.from_root() {
                if let Some(Fields(fields)) = span.extensions().get() {
                    line.0.extend(fields.clone());
                }
            }
        }
        event.record(&mut line);
        // Once Terraform is gone there is nobody to tell.
        let _ = io::stderr().write_all(format!("{}\n", Json::Object(line.0)).as_bytes());
    }
}
