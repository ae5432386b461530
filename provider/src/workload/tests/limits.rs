//! Files that are huge, hostile or mere noise.

use proptest::prelude::*;

use super::*;
use crate::{
    testing::seeded,
    workload::{
        variables::MAX_SEARCHES,
        yaml::{MAX_BYTES, MAX_DEPTH},
    },
};

#[test]
fn a_file_past_a_limit_is_refused() {
    let padded = |bytes: usize| SAMPLE.to_owned() + &"#".repeat(bytes - SAMPLE.len());
    assert!(try_read(&padded(MAX_BYTES)).is_ok());
    assert_one_fault(&padded(MAX_BYTES + 1), "line 1: ", "limit is 1 MiB");

    let nested = |depth| format!("{SAMPLE}x: {}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(try_read(&nested(MAX_DEPTH - 1)).is_ok());
    assert_one_fault(&nested(MAX_DEPTH), "line 14, x[0]", "than 64 levels");
    assert_one_fault(&nested(100_000), "line 14", "");

    let chain = |first: &str, copies: usize, links: usize| {
        let link = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(copies));
        format!("a0: &a0 {first}\n") + &(1..=links).map(link).collect::<String>()
    };
    assert_one_fault(&chain("x", 1, 100), "line 65", "than 64 levels");
    assert_one_fault(&chain("x", 10, 30), "line 7", "aliases written out");
    let text = "x".repeat(200_000);
    assert_one_fault(&chain(&text, 10, 2), "line 3", "aliases written out");
}

#[test]
fn a_thousand_jobs_sharing_fifty_variables_are_within_the_limits() {
    let variables: String = (0..50).map(|n| format!("V{n}: value, ")).collect();
    let jobs: String = (0..1000).map(|n| format!("j{n}: *job, ")).collect();
    let text = format!(
        "x: &job {{image: 'a:1', env: {{{variables}}}}}\n\
         workload: {{name: w, scaleway: {{job: {{{jobs}}}}}}}"
    );
    assert_eq!(try_read(&text).unwrap().jobs.len(), 1000);
}

#[test]
fn a_file_that_is_wrong_all_over_says_that_its_list_is_cut() {
    let keys: String = (0..1500).map(|n| format!("k{n}: 1, ")).collect();
    let report = try_read(&with_entry(&keys)).unwrap_err();
    assert!(report.starts_with("The workload has 1000 faults:"));
    assert!(report.ends_with("Mend these first."));
}

#[test]
fn a_thousand_unknown_names_among_twenty_thousand_cost_only_a_few_searches() {
    let known: BTreeSet<_> = (0..20_000).map(|n| format!("k{n}")).collect();
    let declared: String = known.iter().map(|name| format!("{name}: , ")).collect();
    for form in ["secretRef: NAME", "apiKey: NAME, field: secret_key"] {
        let mut env = String::new();
        for n in 0..1000 {
            env += &format!("V{n}: {{{}}}, ", form.replace("NAME", &format!("k{n}x")));
        }
        let text = with_entry(&format!("env: {{{env}}}")).replace("reader: ", &declared);
        let report = read(&text, &known).unwrap_err().to_string();

        assert!(report.starts_with("The workload has 1000 faults:"));
        // Each of these names is one edit from a known one, so each search shows as a suggestion.
        assert_eq!(report.matches("Did you mean").count(), MAX_SEARCHES);
    }
}

#[test]
fn a_misplaced_job_is_found_behind_as_many_aliases_as_are_allowed() {
    let mut text = "x-0: &a0 {job: {a: {b: c}}}\n".to_owned();
    for n in 1..=14 {
        text += &format!("x-{n}: &a{n} {{job: *a{0}, jobs: *a{0}}}\n", n - 1);
    }
    text += "workload: {name: w, scaleway: {a: *a12, z: {job: {j: {image: 'a:1'}}}}}";
    assert_one_fault(
        &text,
        "line 16, workload.scaleway.z.job: ",
        "Move these there",
    );
}

/// Any text gives a workload, or at least one fault with a line.
fn check_outcome(text: &str) -> Result<(), TestCaseError> {
    if let Err(report) = try_read(text) {
        prop_assert!(report.contains("\n- line "), "{report}");
        prop_assert!(!report.contains("\n- line 0"), "{report}");
    }
    Ok(())
}

const SYNTAX: &str =
    "([-:?,#|>'\"!%\\[\\]{}~ \t\r\n\u{feff}é]|: |- |\n  |&a |\\*a|<<: |---|!!str |job|1)";

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn no_text_panics(text in any::<String>(), soup in prop::collection::vec(SYNTAX, 0..24)) {
        check_outcome(&text)?;
        check_outcome(&soup.concat())?;
    }

    #[test]
    fn no_slip_in_a_good_file_panics(
        start in 0..SAMPLE.len(),
        length in 0..12_usize,
        typed in prop::collection::vec(SYNTAX, 0..3),
    ) {
        let mut text = SAMPLE.to_owned();
        text.replace_range(start..(start + length).min(SAMPLE.len()), &typed.concat());
        check_outcome(&text)?;
    }

    #[test]
    fn any_quoted_value_comes_through(value in "\\PC{0,20}") {
        let job = job_with(&format!("env: {{A: {}}}", json!(value)));
        prop_assert_eq!(&job.variables.env["A"], &value);
    }
}
