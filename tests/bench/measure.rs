//! What one command costs. Memory and CPU time are read from Linux's `/proc`.

use std::{
    array,
    collections::HashMap,
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::harness::{Lab, Outcome, Running};

const SAMPLING: Duration = Duration::from_millis(20);
const LONGEST: Duration = Duration::from_mins(30);

#[derive(Clone, Copy)]
pub struct Figures {
    pub seconds: f64,
    pub requests: usize,
    pub limited: usize,
    /// Summed over the provider's processes, up to their last samples.
    pub cpu_seconds: f64,
    /// The largest resident set of any of them.
    pub peak_mb: f64,
}

/// The files of one name in each thread of a process.
fn of_threads(pid: &str, name: &str) -> impl Iterator<Item = String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    threads.filter_map(move |thread| fs::read_to_string(thread.path().join(name)).ok())
}

/// A provider process's CPU seconds and peak MB so far.
fn sample(pid: &str) -> Option<(f64, f64)> {
    let first_number = |text: &str| text.split_whitespace().next()?.parse::<f64>().ok();
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    // Until it has called exec, the child still looks like Terraform.
    status
        .lines()
        .next()
        .filter(|name| name.contains("terraform-prov"))?;
    let peak_kib = first_number(status.split_once("VmHWM:")?.1)?;
    let nanoseconds: f64 = of_threads(pid, "schedstat")
        .filter_map(|text| first_number(&text))
        .sum();
    Some((nanoseconds / 1e9, peak_kib * 1024.0 / 1e6))
}

/// Measures one Terraform command.
pub fn measure(lab: &Lab, arguments: &str) -> Figures {
    measure_command(lab, || lab.start(arguments)).0
}

/// Measures a command that is the provider's binary, or starts it.
pub fn measure_command(lab: &Lab, start: impl FnOnce() -> Running) -> (Figures, Outcome) {
    lab.emulator.clear_calls();
    let (done, began) = (AtomicBool::new(false), Instant::now());
    let running = start();
    let parent = running.id().to_string();
    let (outcome, seconds, processes) = thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut latest = HashMap::new();
            while !done.load(Ordering::Relaxed) {
                let children: String = of_threads(&parent, "children").collect();
                for pid in children.split_whitespace().chain([parent.as_str()]) {
                    latest.extend(sample(pid).map(|figures| (pid.to_owned(), figures)));
                }
                thread::sleep(SAMPLING);
            }
            latest
        });
        let (outcome, seconds) = (running.wait_up_to(LONGEST), began.elapsed().as_secs_f64());
        done.store(true, Ordering::Relaxed);
        (outcome, seconds, sampler.join().unwrap())
    });
    let outcome = outcome.ok();
    let calls = lab.emulator.calls();
    let figures = Figures {
        seconds,
        requests: calls.len(),
        limited: calls.iter().filter(|call| call.status == Some(429)).count(),
        cpu_seconds: processes.values().map(|(cpu, _)| cpu).sum(),
        peak_mb: processes
            .values()
            .map(|&(_, peak)| peak)
            .fold(0.0, f64::max),
    };
    (figures, outcome)
}

/// By Terraform's own log: from starting the provider to the answer to its first call.
pub fn startup_ms(lab: &Lab) -> f64 {
    let mut spans = Vec::new();
    for _ in 0..7 {
        let log = Running::start(lab.command("terraform").arg("plan").env("TF_LOG", "DEBUG"))
            .wait()
            .ok()
            .stderr;
        let times = |phrase: &'static str| {
            let lines = log.lines().filter(move |line| line.contains(phrase));
            lines.map(|line| {
                line.split(' ')
                    .next()
                    .unwrap()
                    .parse::<Timestamp>()
                    .unwrap()
            })
        };
        let pairs = times("provider: starting plugin").zip(times("provider.stdio: received EOF"));
        spans.extend(pairs.map(|(start, answer)| answer.duration_since(start).as_millis_f64()));
    }
    spans.sort_by(f64::total_cmp);
    spans[spans.len() / 2]
}

/// Of three repeats of some commands, the one of median length for each command.
pub fn median<const N: usize>(commands: impl Fn() -> [Figures; N]) -> [Figures; N] {
    let repeats = [commands(), commands(), commands()];
    array::from_fn(|command| {
        let mut figures = repeats.map(|each| each[command]);
        figures.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        figures[1]
    })
}
