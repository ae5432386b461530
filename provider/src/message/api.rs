//! What to say of a request that failed.

use scaleway::{CertificateFile, Error, Kind, PROTECTED, Refusal, Rejection, chain};

use super::Audience;

/// The error with all its causes, and what to do about it, as sentences.
pub fn describe(error: &Error, audience: Audience) -> String {
    let api_url = api_url_setting(audience);
    let cause = chain(error);
    match error {
        Error::Refused(refusal) => match refusal_remedy(refusal, audience) {
            Some(remedy) => format!("{refusal}\n{remedy}"),
            None => refusal.to_string(),
        },
        Error::Unreachable { .. } => format!(
            "{cause}. Check the network, that any proxy allows this host, and {api_url} if it is set."
        ),
        Error::Blocked { source, .. } => format!("{cause}. {}", rejection_remedy(source, audience)),
        Error::Outage(earlier) => format!("{error}. {}", describe(earlier, audience)),
        Error::Unreadable { .. } => {
            let program = match audience {
                Audience::Terraform => "the provider",
                Audience::CommandLine => "this program",
            };
            format!(
                "{cause}. If this lasts, the API may have changed: upgrade {program}, or report it."
            )
        }
        Error::UntrustedLogHost(_) => {
            format!("{cause}. No token is sent to such an address. Check {api_url} if it is set.")
        }
        Error::Unconfirmed { request, look } => format!(
            "{}\nIt could not be established whether the request took effect. {}",
            describe(request, audience),
            describe(look, audience)
        ),
        Error::Unchecked { made, look } => {
            let remedy = match audience {
                Audience::Terraform => format!("import {made} and check for one"),
                Audience::CommandLine => "check for one".to_owned(),
            };
            format!("{error}, so {remedy}. {}", describe(look, audience))
        }
        Error::Doubled { .. } => match audience {
            Audience::Terraform => format!("{cause}. Delete all but one, and import that."),
            Audience::CommandLine => format!("{cause}. Delete all but one."),
        },
        Error::Unanswered { .. } | Error::NeverListed(_) | Error::Halted(_) => format!("{cause}."),
    }
}

fn api_url_setting(audience: Audience) -> &'static str {
    match audience {
        Audience::Terraform => "`api_url`",
        Audience::CommandLine => "SCW_API_URL",
    }
}

fn refusal_remedy(refusal: &Refusal, audience: Audience) -> Option<String> {
    let api_url = api_url_setting(audience);
    let remedy = match refusal.kind {
        Kind::Denied => format!(
            "The API key lacks a permission. This request needs {}: add what is missing to a policy \
             of the key's owner.",
            refusal.needs
        ),
        Kind::Unauthenticated => {
            let settings = match audience {
                Audience::Terraform => "`secret_key`, SCW_SECRET_KEY",
                Audience::CommandLine => "SCW_SECRET_KEY",
            };
            format!(
                "The API key is unknown or has expired. Check {settings} and the profile in use."
            )
        }
        Kind::Quota => "Free some of the quota, or ask Scaleway to raise it.".to_owned(),
        Kind::RateLimited => match audience {
            Audience::Terraform => {
                "Try again with fewer applies at once, or a lower -parallelism.".to_owned()
            }
            Audience::CommandLine => "Try again with fewer commands at once.".to_owned(),
        },
        Kind::Server => "The fault is on the server's side: try again later.".to_owned(),
        Kind::Other if refusal.mentions(PROTECTED) => {
            "Lift its protection in the console, and try again.".to_owned()
        }
        Kind::Other if refusal.status.is_redirection() => format!(
            "Redirects are not followed, to keep the key safe. Set {api_url} to the final address."
        ),
        Kind::Other if refusal.status == 404 => {
            let region = match audience {
                Audience::Terraform => "`region`",
                Audience::CommandLine => "SCW_DEFAULT_REGION",
            };
            format!("This does not look like Scaleway's API. Check {api_url} and {region}.")
        }
        Kind::Other | Kind::NotFound | Kind::RunsUnfinished => return None,
    };
    Some(remedy)
}

/// What to do about a certificate or a proxy that stands in the way.
pub fn rejection_remedy(rejection: &Rejection, audience: Audience) -> String {
    match rejection {
        Rejection::UnknownAuthority { file, .. } => unknown_authority_remedy(file),
        Rejection::NotIssued { .. } => {
            "A server needs one that an authority has issued, and SSL_CERT_FILE can name that authority's.".to_owned()
        }
        Rejection::InvalidCertificate { .. } => format!(
            "Check {} if it is set, any proxy, and this machine's clock.",
            api_url_setting(audience)
        ),
        Rejection::ProxyCredentials => "Check the user and password in the proxy's URL.".to_owned(),
    }
}

fn unknown_authority_remedy(file: &CertificateFile) -> String {
    match file {
        CertificateFile::Unset => {
            "If a proxy inspects your traffic, set SSL_CERT_FILE to a PEM file with its \
             authority's certificate, which is then trusted beside the system's."
                .to_owned()
        }
        CertificateFile::Loaded(path) => {
            format!(
                "Add that authority's certificate to {}, which SSL_CERT_FILE names.",
                path.display()
            )
        }
        CertificateFile::Empty(path) => {
            format!(
                "SSL_CERT_FILE names {}, which holds no PEM certificate.",
                path.display()
            )
        }
        CertificateFile::Unreadable { path, cause } => {
            format!(
                "Cannot read {}, which SSL_CERT_FILE names: {cause}.",
                path.display()
            )
        }
    }
}

/// The argument behind the field of the request that Scaleway rejected, if it names one.
pub fn argument_at_fault(error: &Error) -> Option<&'static str> {
    let details = &error.refusal()?.details;
    details
        .iter()
        .find_map(|detail| argument_behind(detail.argument.as_ref()?))
}

fn argument_behind(field: &str) -> Option<&'static str> {
    Some(match field.split(['.', '[']).next()? {
        "name" => "name",
        "description" => "description",
        "image_uri" => "image",
        "startup_command" => "command",
        "args" => "args",
        "cpu_limit" => "cpu",
        "memory_limit" => "memory",
        "local_storage_capacity" => "storage",
        "job_timeout" => "timeout",
        "retry_policy" => "retries",
        "cron_schedule" | "cron_config" => "schedule",
        "environment_variables" => "env",
        "replicas" => "replicas",
        "expires_at" => "expires_at",
        "project_id" => "project_id",
        _ => return None,
    })
}
