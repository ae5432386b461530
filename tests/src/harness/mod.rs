//! A real CLI, the built provider and an emulator, in a folder and home of their own.

mod cloud;
pub mod front;
mod process;
pub mod registry;
pub mod web;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};

pub use cloud::*;
pub use process::{Outcome, Running, wait_until};
use scaleway::testing::Injected;
use scwjobs_emulator::{Emulator, Options, Server, Timing};
use serde_json::Value;
use tempfile::TempDir;

pub const REQUIRED_PROVIDERS: &str =
    "terraform {\n  required_providers {\n    scwjobs = { source = \"scwjobs/scwjobs\" }\n  }\n}\n";

/// Declares a test twice: once through Terraform, and once through OpenTofu.
macro_rules! on_both_clis {
    ($(fn $name:ident($lab:ident) $body:block)+) => {$(
        mod $name {
            use super::*;

            fn test($lab: Lab) $body

            #[test]
            fn terraform() {
                test(Lab::of("terraform"));
            }

            #[test]
            fn tofu() {
                test(Lab::of("tofu"));
            }
        }
    )+};
}
pub(crate) use on_both_clis;

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// The blocks of code in one language on a page of the repository.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(page)).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

/// The folder of the workspace's binaries, which `cargo test --workspace` builds.
pub fn binaries() -> PathBuf {
    let folder = env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .to_owned();
    let provider = folder.join(format!(
        "terraform-provider-scwjobs{}",
        env::consts::EXE_SUFFIX
    ));
    assert!(
        provider.exists(),
        "the provider is not built: use `make test`"
    );
    folder
}

pub struct Lab {
    pub emulator: Emulator,
    /// The environment of every command, which inherits nothing else.
    pub env: BTreeMap<String, String>,
    pub cli: &'static str,
    /// Each fails the test at its end if it has not fired.
    faults: Mutex<Vec<Injected>>,
    // Dropped in this order: the server's child processes go before their folder.
    server: Server,
    root: TempDir,
}

impl Lab {
    pub fn new() -> Self {
        Self::of("terraform")
    }

    pub fn of(cli: &'static str) -> Self {
        Self::with(
            cli,
            Options {
                timing: Timing::quick(),
                ..Options::default()
            },
        )
    }

    /// With an emulator that really runs the jobs' commands.
    pub fn executing(cli: &'static str) -> Self {
        Self::with(
            cli,
            Options {
                exec: true,
                timing: Timing::quick(),
                ..Options::default()
            },
        )
    }

    pub fn with(cli: &'static str, options: Options) -> Self {
        let (root, emulator) = (TempDir::new().unwrap(), Emulator::new(options));
        let server = emulator.serve(([127, 0, 0, 1], 0).into()).unwrap();
        let inherited = env::var_os("PATH").unwrap();
        // `make test-versions` names a folder with an older CLI.
        let older = env::var_os("SCWJOBS_TEST_CLI_DIR").map(PathBuf::from);
        // Terraform spends a quarter of its time on a key and a handshake for each provider that it starts.
        let skips_tls = cli == "terraform" && older.is_none() && cfg!(unix);
        let path = older
            .into_iter()
            .chain([repository(".tools/bin"), binaries()])
            .chain(env::split_paths(&inherited));
        let own = |name: &str| root.path().join(name).display().to_string();
        let settings = [
            (
                "PATH",
                env::join_paths(path).unwrap().into_string().unwrap(),
            ),
            ("HOME", own("home")),
            ("TMPDIR", own("")),
            ("TF_CLI_CONFIG_FILE", own("home/terraformrc")),
            ("CHECKPOINT_DISABLE", "1".to_owned()),
            ("TF_IN_AUTOMATION", "1".to_owned()),
            ("TF_INPUT", "0".to_owned()),
            // A short command spends a fifth of its time collecting garbage.
            ("GOGC", "off".to_owned()),
            ("GOMEMLIMIT", "512MiB".to_owned()),
            ("SCWJOBS_CLOCK_SPEED", "20".to_owned()),
        ];
        let settings = settings
            .into_iter()
            .chain(skips_tls.then(|| ("TF_DISABLE_PLUGIN_TLS", "1".to_owned())))
            .chain(server.env());
        let env = settings
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        let lab = Self {
            emulator,
            env,
            cli,
            faults: Mutex::default(),
            server,
            root,
        };

        // An override needs no `init`, and spares each command a checksum of the binary.
        lab.configure_installation(&format!(
            "dev_overrides {{\n\"scwjobs/scwjobs\" = {:?}\n}}",
            binaries()
        ));
        lab.write("versions.tf", REQUIRED_PROVIDERS);
        lab
    }

    /// Takes away what only makes tests faster.
    pub fn use_real_settings(&mut self) {
        for name in ["SCWJOBS_CLOCK_SPEED", "GOGC", "GOMEMLIMIT"] {
            self.env.remove(name);
        }
        self.use_tls();
    }

    /// Has Terraform reach the provider as it does by default. OpenTofu and older CLIs always do.
    pub fn use_tls(&mut self) {
        self.env.remove("TF_DISABLE_PLUGIN_TLS");
    }

    /// Where the emulator listens.
    pub fn server_address(&self) -> std::net::SocketAddr {
        self.server
            .url()
            .trim_start_matches("http://")
            .parse()
            .unwrap()
    }

    /// Installs the provider into a mirror, as a user would. Commands then need an `init`.
    pub fn use_mirror(&self) -> PathBuf {
        let mirror = self.path("../mirror");
        let mut install = self.command(repository("scripts/install.sh"));
        Running::start(
            install
                .arg(binaries().join("terraform-provider-scwjobs"))
                .arg(&mirror),
        )
        .wait()
        .ok();
        self.configure_installation(&format!("filesystem_mirror {{\npath = {mirror:?}\n}}"));
        mirror
    }

    /// The registry that this CLI takes a short source address to be in.
    pub fn registry(&self) -> &str {
        if self.cli == "tofu" {
            "registry.opentofu.org"
        } else {
            "registry.terraform.io"
        }
    }

    /// Adds a binary to the mirror as `scaleway/scaleway`.
    pub fn install_as_official(&self, binary: &Path) {
        let ours = self
            .use_mirror()
            .join(self.registry())
            .join("scwjobs/scwjobs")
            .join(env!("CARGO_PKG_VERSION"));
        let platform = fs::read_dir(ours)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .file_name();
        let folder = format!(
            "../mirror/{}/scaleway/scaleway/2.0.0/{}",
            self.registry(),
            platform.display()
        );
        self.copy(binary, &format!("{folder}/terraform-provider-scaleway"));
    }

    pub fn configure_installation(&self, methods: &str) {
        self.write(
            "../home/terraformrc",
            format!("provider_installation {{\n{methods}\n}}\n"),
        );
    }

    /// A path under the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        match name.strip_prefix("../") {
            Some(beside) => self.root.path().join(beside),
            None => self.root.path().join("work").join(name),
        }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies a file or folder of the repository to `name`.
    pub fn copy(&self, from: &Path, name: &str) {
        if from.is_file() {
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            fs::copy(from, self.path(name)).unwrap();
            return;
        }
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let file = entry.file_name().into_string().unwrap();
            // What somebody's own use of an example has left there.
            if !file.starts_with(".terra") && !file.contains(".tfstate") {
                self.copy(&entry.path(), &format!("{name}/{file}"));
            }
        }
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.to_owned(), value.to_owned());
    }

    /// Writes `main.tf`.
    pub fn configure(&self, hcl: &str) -> &Self {
        self.write("main.tf", hcl);
        self
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(self.path(""));
        command
    }

    /// Starts the CLI. `arguments` are split at spaces.
    pub fn start(&self, arguments: &str) -> Running {
        let mut command = self.command(self.cli);
        command
            .args(arguments.split(' '))
            .env("TF_CLI_ARGS", "-no-color");
        Running::start(&mut command)
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.start(arguments).wait()
    }

    /// Starts the provider's own command line.
    pub fn start_scwjobs(&self, arguments: &[&str]) -> Running {
        Running::start(self.command("terraform-provider-scwjobs").args(arguments))
    }

    /// Runs it to its end. `arguments` are split at spaces.
    pub fn scwjobs(&self, arguments: &str) -> Outcome {
        let arguments: Vec<_> = arguments.split(' ').collect();
        self.start_scwjobs(&arguments).wait()
    }

    pub fn try_apply(&self) -> Outcome {
        self.run("apply -auto-approve")
    }

    /// Applies, and expects the next plan to be empty.
    #[track_caller]
    pub fn apply(&self) -> Outcome {
        let applied = self.try_apply().ok();
        self.expect_empty_plan();
        applied
    }

    #[track_caller]
    pub fn expect_empty_plan(&self) {
        self.run("plan -detailed-exitcode").ok();
    }

    /// Plans, and gives each change as `"<action> <address>"`, sorted.
    #[track_caller]
    pub fn changes(&self) -> Vec<String> {
        let events = self.run("plan -json").ok().events();
        let changes = events
            .iter()
            .filter(|event| event["type"] == "planned_change")
            .map(|event| {
                format!(
                    "{} {}",
                    text(&event["change"]["action"]),
                    text(&event["change"]["resource"]["addr"])
                )
            });
        let mut changes: Vec<_> = changes.collect();
        changes.sort();
        changes
    }

    /// Destroys, and expects nothing to be left.
    #[track_caller]
    pub fn destroy(&self) -> Outcome {
        let destroyed = self.run("destroy -auto-approve").ok();
        assert_eq!(self.leftovers(), Vec::<Value>::new());
        destroyed
    }

    /// The stored instance of the resource `<type>.<name>`, or null.
    pub fn instance(&self, address: &str) -> Value {
        let stored = fs::read(self.path("terraform.tfstate")).unwrap_or_default();
        let state: Value = serde_json::from_slice(&stored).unwrap_or_default();
        let mut resources = state["resources"].as_array().into_iter().flatten();
        let found = resources.find(|each| {
            let prefix = if each["mode"] == "data" { "data." } else { "" };
            format!("{prefix}{}.{}", text(&each["type"]), text(&each["name"])) == address
        });
        found
            .map(|resource| resource["instances"][0].clone())
            .unwrap_or_default()
    }

    /// The stored attributes of the resource `<type>.<name>`, or null.
    pub fn state(&self, address: &str) -> Value {
        self.instance(address)["attributes"].clone()
    }

    pub fn output(&self, name: &str) -> Value {
        serde_json::from_str(&self.run(&format!("output -json {name}")).ok().stdout).unwrap()
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}

/// `scwjobs_job_definition.job`, named `report`, with more arguments.
pub fn job(arguments: &str) -> String {
    format!(
        "resource \"scwjobs_job_definition\" \"job\" {{\nname = \"report\"\nimage = \"alpine:3\"\n{arguments}\n}}\n"
    )
}

pub const JOB: &str = "scwjobs_job_definition.job";

/// `scwjobs_job_run.run`, of [`job`], with more arguments.
pub fn run(arguments: &str) -> String {
    format!(
        "resource \"scwjobs_job_run\" \"run\" {{\njob_definition_id = {JOB}.id\n{arguments}\n}}\n"
    )
}

pub const RUN: &str = "scwjobs_job_run.run";

/// `scwjobs_job_batch.batch`, of [`job`], with more arguments.
pub fn batch(arguments: &str) -> String {
    format!(
        "resource \"scwjobs_job_batch\" \"batch\" {{\njob_definition_id = {JOB}.id\nname = \"b\"\n{arguments}\n}}\n"
    )
}

#[track_caller]
pub fn assert_has(object: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&object[key], value, "{key} of {object}");
    }
}
