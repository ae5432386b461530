//! The wording of the client's errors, for both audiences.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use http::StatusCode;
use scaleway::{
    CertificateFile, ConnectError, Detail, Error, Flaw, Halt, Kind, NetworkError, PROTECTED,
    Refusal, Rejection, UrlError,
    config_file::{self, Hint, Invisible, InvisibleInLine, Position, SectionName},
    credentials::{self, InvalidValue, Origin, Surprise, Unseen},
};

use super::{Audience, Explain, api};

/// The text for Terraform, and that for the command line where it differs.
fn for_both(word: impl Fn(Audience) -> String) -> String {
    let terraform = word(Audience::Terraform);
    let command_line = word(Audience::CommandLine);
    for term in [
        "provider block",
        "-parallelism",
        "import",
        "`api_url`",
        "the provider,",
    ] {
        assert!(!command_line.contains(term), "{command_line}");
    }
    if terraform == command_line {
        return terraform;
    }
    format!("{terraform}\n[command line] {command_line}")
}

fn refused(status: u16, kind: Kind, details: Vec<Detail>) -> Error {
    Error::Refused(Box::new(Refusal {
        status: StatusCode::from_u16(status).unwrap(),
        kind,
        message: "no".to_owned(),
        details,
        request_id: Some("r-1".to_owned()),
        needs: "IAMReadOnly",
    }))
}

fn detail(argument: &str, text: &str) -> Detail {
    Detail {
        argument: Some(argument.to_owned()),
        text: text.to_owned(),
    }
}

#[test]
fn a_failed_request_gives_every_cause_and_a_remedy() {
    let host = || "https://api.example".to_owned();
    let reason = || "REASON".to_owned();
    let blocked = |rejection| Error::Blocked {
        host: host(),
        source: Box::new(rejection),
    };
    let unknown_authority = |file| {
        blocked(Rejection::UnknownAuthority {
            reason: reason(),
            file,
        })
    };
    let silence = Error::Unanswered {
        host: host(),
        source: NetworkError::TimedOut(Duration::from_secs(30)),
    };
    let server_fault = refused(503, Kind::Server, Vec::new());
    let errors = [
        refused(400, Kind::Other, vec![detail("name", "too long")]),
        refused(401, Kind::Unauthenticated, Vec::new()),
        refused(403, Kind::Denied, Vec::new()),
        refused(403, Kind::Quota, Vec::new()),
        refused(404, Kind::Other, Vec::new()),
        refused(307, Kind::Other, Vec::new()),
        refused(412, Kind::Other, vec![detail("id", PROTECTED)]),
        refused(429, Kind::RateLimited, Vec::new()),
        Error::Unreachable {
            host: host(),
            source: NetworkError::Failed { reason: reason() },
        },
        unknown_authority(CertificateFile::Unset),
        unknown_authority(CertificateFile::Loaded("ca.pem".into())),
        unknown_authority(CertificateFile::Empty("ca.pem".into())),
        unknown_authority(CertificateFile::Unreadable {
            path: "ca.pem".into(),
            cause: Arc::new(io::Error::other(reason())),
        }),
        blocked(Rejection::NotIssued { reason: reason() }),
        blocked(Rejection::InvalidCertificate { reason: reason() }),
        blocked(Rejection::ProxyCredentials),
        Error::Outage(Box::new(server_fault.clone())),
        Error::Unreadable {
            host: host(),
            source: Flaw::Missing("id".to_owned()),
        },
        Error::UntrustedLogHost(UrlError::NotHttps),
        Error::Unconfirmed {
            request: Box::new(silence.clone()),
            look: Box::new(server_fault),
        },
        Error::Unchecked {
            made: "version 2".to_owned(),
            look: Box::new(silence),
        },
        Error::NeverListed(Duration::from_secs(120)),
        Error::Doubled { count: 2 },
        Error::Halted(Halt::Cancelled),
    ];
    let texts = errors.map(|error| for_both(|audience| api::describe(&error, audience)));
    insta::assert_snapshot!("requests", texts.join("\n\n"));
}

#[test]
fn a_rejected_field_is_traced_to_its_argument() {
    for (field, argument) in [
        ("environment_variables[A]", Some("env")),
        ("cron_config.timezone", Some("schedule")),
        ("image_uri", Some("image")),
        ("page_size", None),
    ] {
        let error = refused(400, Kind::Other, vec![detail(field, "")]);
        assert_eq!(api::argument_at_fault(&error), argument);
    }
}

#[test]
fn a_bad_setting_gives_its_place_and_a_remedy() {
    let path = || PathBuf::from("config.yaml");
    let section = |name: &str| SectionName {
        path: path(),
        profile: Some(name.to_owned()),
    };
    let in_file = || Origin::File {
        key: "default_region",
        section: section("prod"),
    };
    let invisible = InvisibleInLine {
        line: 2,
        character: Invisible::NoBreakSpace,
    };
    let invalid = |origin, unseen, source| credentials::Error::Invalid {
        origin,
        unseen,
        source,
    };
    let missing = |hint| credentials::Error::MissingKey {
        key: "secret_key",
        path: path(),
        hint: Some(hint),
    };
    let errors = [
        config_file::Error::Unreadable {
            path: path(),
            source: io::Error::other("REASON"),
        }
        .into(),
        config_file::Error::TooLarge(path()).into(),
        config_file::Error::InvalidYaml {
            reason: "a key is repeated".to_owned(),
            path: path(),
            position: Some(Position { line: 3, column: 1 }),
            invisible: None,
        }
        .into(),
        config_file::Error::NotKeysAndValues {
            section: section("prod"),
            invisible: None,
        }
        .into(),
        credentials::Error::NoConfigFile {
            origin: Box::new(Origin::Variable("SCW_PROFILE")),
            name: "prod".to_owned(),
            path: path(),
        },
        credentials::Error::NoSuchProfile {
            origin: Box::new(Origin::Argument("profile")),
            name: "prd".to_owned(),
            path: path(),
            available: vec!["default".to_owned(), "prod".to_owned()],
            invisible: Some(invisible),
        },
        credentials::Error::EmptyVariable("SCW_SECRET_KEY"),
        invalid(
            Origin::Variable("SCW_SECRET_KEY"),
            Some(Unseen::WhiteSpace),
            InvalidValue::Uuid,
        ),
        invalid(
            Origin::Argument("access_key"),
            None,
            InvalidValue::AccessKey,
        ),
        invalid(
            in_file(),
            Some(Unseen::Character(Invisible::Other)),
            InvalidValue::Region,
        ),
        invalid(
            Origin::Variable("SCW_API_URL"),
            None,
            InvalidValue::Url(UrlError::NotHttps),
        ),
        missing(Hint::NoFile),
        missing(Hint::UnchosenProfile("prod".to_owned())),
        credentials::Error::InvalidCockpitToken(Origin::Argument("cockpit_token")),
    ];
    let connect_errors = [
        ConnectError::InvalidProxy {
            variable: "HTTPS_PROXY",
        },
        ConnectError::Https(NetworkError::Failed {
            reason: "REASON".to_owned(),
        }),
    ];
    let surprises = [
        Surprise::Overridden {
            variable: "SCW_DEFAULT_REGION",
            loser: Origin::Argument("region"),
        },
        Surprise::FromActiveProfile {
            key: "default_region",
            chosen: section("staging"),
            used: in_file(),
        },
        Surprise::UnreadDefaultProfile(path()),
    ];

    let mut texts = Vec::new();
    texts.extend(errors.map(|error| for_both(|audience| error.explain(audience).detail)));
    texts.extend(connect_errors.map(|error| for_both(|audience| error.explain(audience).detail)));
    texts.extend(
        surprises.map(|surprise| for_both(|audience| surprise.explain(audience).to_string())),
    );
    insta::assert_snapshot!("settings", texts.join("\n\n"));
}
