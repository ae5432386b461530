//! The plugin's life as a process: its start, signals and exit.

use std::{env, io, time::Duration};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{Provider, ServeError, channel, grpc, logging};

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const PARENT_POLL: Duration = Duration::from_millis(250);

/// Whether the environment has the cookie that Terraform and OpenTofu give their plugins.
pub fn is_launched_by_terraform() -> bool {
    env::var("TF_PLUGIN_MAGIC_COOKIE").is_ok_and(|cookie| cookie == COOKIE)
}

/// Serves the provider until Terraform shuts it down or dies.
///
/// This takes over the process: stdout carries the handshake, stderr the log, panics print no
/// message, and SIGINT and SIGTERM are ignored.
///
/// # Errors
/// If it cannot start, or its transport fails. Print the error on one line of stdout, which
/// Terraform shows in place of the handshake.
pub async fn serve(provider: impl Provider) -> Result<(), ServeError> {
    logging::install(provider.logged_crates());
    let orphaned = orphaned();
    ignore_interrupts().map_err(ServeError::Signals)?;

    let offered = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_else(|_| "6".to_owned());
    if !offered.split(',').any(|version| version.trim() == "6") {
        return Err(ServeError::UnsupportedProtocol);
    }
    let client = env::var("PLUGIN_CLIENT_CERT").unwrap_or_default();
    let shutdown = CancellationToken::new();
    let router = grpc::router(provider, shutdown.clone());
    let server = async {
        if client.is_empty() {
            channel::serve_without_tls(router, shutdown).await
        } else {
            channel::serve_over_tls(router, &client, shutdown).await
        }
    };
    tokio::select! {
        served = server => served?,
        () = orphaned => tracing::info!("exiting, since Terraform is gone"),
    }
    Ok(())
}

/// Ctrl-C, and Ctrl-Break on Windows, reach the whole process group. Terraform answers by calling Stop, and this
/// process has to live on to return the state it reached. On Unix a handler stays once installed.
fn ignore_interrupts() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        drop(signal(SignalKind::interrupt())?);
        drop(signal(SignalKind::terminate())?);
    }
    #[cfg(windows)]
    {
        // Here a handler counts only for as long as something listens.
        let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
        let mut ctrl_break = tokio::signal::windows::ctrl_break()?;
        tokio::spawn(async move { while ctrl_c.recv().await.is_some() {} });
        tokio::spawn(async move { while ctrl_break.recv().await.is_some() {} });
    }
    Ok(())
}

/// Completes once the process that started this one is gone.
fn orphaned() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let parent_lives = {
        let parent = std::os::unix::process::parent_id();
        move || std::os::unix::process::parent_id() == parent
    };
    // Terraform reads and discards this pipe for as long as it lives.
    #[cfg(not(unix))]
    let parent_lives = || io::Write::write_all(&mut io::stdout(), b"\n").is_ok();

    async move {
        while parent_lives() {
            sleep(PARENT_POLL).await;
        }
    }
}
