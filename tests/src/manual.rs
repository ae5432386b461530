//! The manual's pages and links, as GitHub and the registries show them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::harness::repository;

/// The folders of `docs` that a registry shows, beside `index.md`.
const SHOWN: [&str; 6] = [
    "actions",
    "data-sources",
    "functions",
    "guides",
    "list-resources",
    "resources",
];
/// A registry cuts a longer page off.
const LONGEST_PAGE: usize = 500_000;
const ON_GITHUB: &str = "https://github.com/scwjobs/terraform-provider-scwjobs/";

fn markdown_in(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() && !path.file_name().unwrap().to_str().unwrap().starts_with('.') {
            pages.extend(markdown_in(&path));
        } else if path.extension().is_some_and(|it| it == "md") {
            pages.push(path);
        }
    }
    pages
}

fn docs() -> PathBuf {
    repository("docs").canonicalize().unwrap()
}

/// The page without its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

fn links(page: &Path) -> Vec<String> {
    let prose = prose(page);
    let starts = prose.split("](").skip(1);
    starts
        .map(|rest| rest.split(')').next().unwrap().to_owned())
        .collect()
}

fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose(page)
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(anchor)
        .collect()
}

/// The file of this repository that a link leads to. `None` if it leads elsewhere.
fn target(page: &Path, link: &str) -> Option<PathBuf> {
    let path = link.split('#').next().unwrap();
    if let Some(path) = path.strip_prefix(ON_GITHUB) {
        let path = path
            .strip_prefix("tree/main/")
            .or(path.strip_prefix("blob/main/"))?;
        return Some(repository(path));
    }
    match path {
        "" => Some(page.to_owned()),
        _ if path.contains("://") => None,
        _ => Some(page.parent().unwrap().join(path)),
    }
}

#[test]
fn a_registry_shows_every_page() {
    for page in markdown_in(&docs()) {
        let folder = page.parent().unwrap();
        let is_shown =
            SHOWN.iter().any(|name| folder == docs().join(name)) || page == docs().join("index.md");
        assert!(
            is_shown,
            "{} is in no folder that a registry shows",
            page.display()
        );
        let text = fs::read_to_string(&page).unwrap();
        assert!(
            text.starts_with("---\npage_title: "),
            "{} has no title",
            page.display()
        );
        let is_guide = folder.ends_with("guides");
        assert!(
            !is_guide || text.contains("\nsubcategory: "),
            "{} is in no group",
            page.display()
        );
        assert!(text.len() < LONGEST_PAGE, "{} is too long", page.display());
    }
}

#[test]
fn a_relative_link_of_the_manual_leads_to_another_of_its_pages() {
    let pages = markdown_in(&docs());
    for page in &pages {
        for link in links(page).iter().filter(|link| !link.contains("://")) {
            let target = target(page, link).unwrap().canonicalize();
            assert!(
                target.is_ok_and(|target| pages.contains(&target)),
                "{link} in {} leads nowhere in a registry",
                page.display()
            );
        }
    }
}

#[test]
fn every_link_into_the_repository_leads_to_a_file_and_a_heading() {
    let nested = ["contributing", "docs", "emulator", "examples", "modules"]
        .map(|folder| markdown_in(&repository(folder)));
    let at_the_top = [
        "README.md",
        "CONTRIBUTING.md",
        "SECURITY.md",
        "CHANGELOG.md",
    ]
    .map(repository);
    for page in nested.into_iter().flatten().chain(at_the_top) {
        for link in links(&page) {
            let Some(target) = target(&page, &link) else {
                continue;
            };
            assert!(
                target.exists(),
                "{link} in {} leads nowhere",
                page.display()
            );
            if let Some((_, anchor)) = link.split_once('#') {
                let target = if target.is_dir() {
                    target.join("README.md")
                } else {
                    target
                };
                assert!(
                    anchors(&target).iter().any(|each| each == anchor),
                    "{link} in {} names no heading",
                    page.display()
                );
            }
        }
    }
}
