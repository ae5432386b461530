//! Settings that are known by their names.

/// Looks up a value by its name: an environment variable, or one of the caller's arguments.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The [`Lookup`] of this process's environment. Bytes that are not UTF-8 are replaced.
pub fn process_environment(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}
