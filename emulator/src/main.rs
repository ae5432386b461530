//! The `scwjobs-emulator` command.

mod command;

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use scwjobs_emulator::{
    Emulator, Latency, Options, Reading, Timing, find_container_engine, replay,
};

/// Of a recording, in bytes. A doctor's has less than 1 MiB.
const LARGEST_RECORDING: u64 = 16 << 20;

/// A local stand-in for Scaleway Serverless Jobs, Secret Manager, IAM and Cockpit logs.
///
/// Prints the SCW_* variables that point a client at it, then serves until it is interrupted.
/// With a COMMAND, runs that with those variables instead, and exits as it did.
/// Everything is kept in memory. SIGUSR1 moves the clock on to the next firing of a schedule.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The loopback address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,

    /// Run each job's command as a local process, and fire schedules. This is no sandbox
    #[arg(long)]
    exec: bool,

    /// Run each job's real image with Podman or Docker, and fire schedules
    #[arg(long, conflicts_with = "exec")]
    containers: bool,

    /// Move runs from state to state in 20 ms instead of seconds, and lag by 400 ms instead of 8 s
    #[arg(long)]
    quick: bool,

    /// What the emulator's clock reads at first, such as 2027-01-04T12:00:00Z [default: the real time]
    #[arg(long, value_name = "TIME")]
    starts_at: Option<jiff::Timestamp>,

    /// How long answers take
    #[arg(long, value_enum, default_value_t)]
    latency: Latency,

    /// Answer 429 past this many Jobs requests from one key in a second (Scaleway allows 50)
    #[arg(long, value_name = "PER_SECOND")]
    rate_limit: Option<u32>,

    /// How many runs may be unfinished at once [default: 10, as in a new organization]
    #[arg(long, value_name = "RUNS")]
    run_quota: Option<usize>,

    /// Behave in another plausible way, where Scaleway's is not known. Can be repeated
    #[arg(long, value_enum, value_name = "NAME", hide_possible_values = true)]
    reading: Vec<Reading>,

    /// Print the name of each reading and what it changes, and exit
    #[arg(long)]
    list_readings: bool,

    /// Replay what `doctor --live --record` has written, list where the answers differ, and exit with 1 if any does
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["listen", "exec", "containers", "quick", "latency", "rate_limit", "run_quota", "list_readings"])]
    replay: Option<PathBuf>,

    /// Decides how uneven latency varies and where lists shift
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    seed: u64,

    /// A command to run against the emulator, as in `-- terraform test`
    #[arg(last = true, conflicts_with_all = ["list_readings", "replay"])]
    command: Vec<OsString>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // An empty `$COMMAND` must not leave CI serving for ever.
    if arguments.command.is_empty() && env::args_os().any(|word| word == "--") {
        let mut grammar = Arguments::command();
        grammar
            .error(ErrorKind::TooFewValues, "give a command after --")
            .exit();
    }
    let result = if arguments.list_readings {
        list_readings().map(|()| ExitCode::SUCCESS)
    } else if let Some(path) = &arguments.replay {
        replay_file(path, &arguments.reading)
    } else {
        serve(arguments).await
    };
    match result {
        Ok(status) => status,
        Err(error) => {
            note(&format!("scwjobs-emulator: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn list_readings() -> io::Result<()> {
    let lines: String = Reading::all()
        .iter()
        .map(|reading| format!("{reading:26}{}\n", reading.description()))
        .collect();
    io::stdout().write_all(lines.as_bytes())
}

fn replay_file(path: &Path, readings: &[Reading]) -> io::Result<ExitCode> {
    let recording = read_recording(path).map_err(|error| {
        io::Error::other(format!(
            "cannot replay {}: {error}. Give a file that `doctor --live --record` has written",
            path.display()
        ))
    })?;
    let differences = replay::differences(&recording, readings);
    let mut report: String = differences.iter().map(|it| format!("{it}\n")).collect();
    report += &format!(
        "{} of {} exchanges differ.\n",
        differences.len(),
        recording.len()
    );
    io::stdout().write_all(report.as_bytes())?;
    Ok(ExitCode::from(u8::from(!differences.is_empty())))
}

fn read_recording(path: &Path) -> io::Result<Vec<replay::Exchange>> {
    let mut file = File::open(path)?.take(LARGEST_RECORDING + 1);
    let text = io::read_to_string(&mut file);
    if file.limit() == 0 {
        return Err(io::Error::other("it has more than 16 MiB"));
    }
    let recording = replay::parse(&text?).map_err(io::Error::other)?;
    if recording.is_empty() {
        return Err(io::Error::other("it holds no exchange"));
    }
    Ok(recording)
}

async fn serve(arguments: Arguments) -> io::Result<ExitCode> {
    let no_engine = || {
        io::Error::other(
            "--containers needs Podman or Docker, and neither `podman info` nor `docker info` succeeds. Install \
             Podman (https://podman.io/docs/installation) or start Docker's engine. --exec needs neither",
        )
    };
    let container_engine = arguments
        .containers
        .then(|| find_container_engine().ok_or_else(no_engine));
    let emulator = Emulator::new(Options {
        exec: arguments.exec || arguments.containers,
        container_engine: container_engine.transpose()?,
        timing: match arguments.quick {
            true => Timing::quick(),
            false => Timing::default(),
        },
        record_calls: false,
        seed: arguments.seed,
        starts_at: arguments.starts_at,
        ..Options::default()
    });
    emulator.set_readings(arguments.reading);
    emulator.set_latency(arguments.latency);
    emulator.set_rate_limit(arguments.rate_limit);
    if let Some(limit) = arguments.run_quota {
        emulator.set_run_quota(limit);
    }
    emulator.follow_output(|job, line| note(&format!("[{job}] {line}")));

    // Whoever has read the variables may signal at once, so the handlers come first.
    let interrupted = interruption()?;
    #[cfg(unix)]
    tokio::spawn(skip_on_signal(emulator.clone())?);
    let server = emulator.serve(arguments.listen).map_err(|error| {
        io::Error::other(format!("cannot listen on {}: {error}", arguments.listen))
    })?;
    if arguments.exec {
        note("scwjobs-emulator: --exec is no sandbox: jobs run on this machine, with your rights");
    }
    let variables = server.env().into_iter();
    if let Some((program, words)) = arguments.command.split_first() {
        return command::run(program, words, variables).await;
    }
    let lines: String = variables
        .map(|(name, value)| format!("{name}={value}\n"))
        .collect();
    io::stdout().write_all(lines.as_bytes())?;
    io::stdout().flush()?;

    interrupted.await;
    Ok(ExitCode::SUCCESS)
}

/// Like `eprintln!`, which would panic once the reader has gone.
fn note(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

#[cfg(unix)]
fn skip_on_signal(emulator: Emulator) -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut skip = signal(SignalKind::user_defined1())?;
    Ok(async move {
        while skip.recv().await.is_some() {
            match emulator.skip_to_next_firing() {
                Some(time) => note(&format!("scwjobs-emulator: it is now {time}")),
                None => note("scwjobs-emulator: no schedule will fire"),
            }
        }
    })
}

#[cfg(unix)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

#[cfg(windows)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
    let mut ctrl_break = tokio::signal::windows::ctrl_break()?;
    Ok(async move {
        tokio::select! {
            _ = ctrl_c.recv() => {}
            _ = ctrl_break.recv() => {}
        }
    })
}
