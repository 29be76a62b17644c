//! Runs the commands of "Your first safe upgrade", and compares what they print with what the page shows.

use std::env;

use super::*;
use crate::{fake_awx::FakeAwx, harness::tools};

const PAGE: &str = include_str!("../../../docs/first-upgrade.md");

/// The blocks of one language.
fn blocks<'a>(section: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    section.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

#[test]
fn the_walkthrough_does_what_it_says() {
    let plane = ControlPlane::start();
    plane.install_crd(&awx_backup_crd());
    let _guard = Guard::running(&plane);
    await_extended_crd(&plane);
    let site = Site::install_under(&plane, "2.12.2", awx("awx/demo", json!({})));
    let _api = FakeAwx::behind_service(&plane, &site.id);
    put_database_on_a_disk(&plane, &site.id);
    plane.api.create(&default_storage_class()).ok();

    let kubectl = tools::path("kubectl");
    let folders = [tools::guard(), &kubectl].map(|it| it.parent().unwrap().to_owned());
    let path =
        env::join_paths(folders.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let (mut operator, mut statuses) = (None, Vec::new());
    for section in PAGE.split("\n## ").skip(1) {
        if section.starts_with("4. Upgrade the operator") {
            operator = Some(site.operator.at(NEW).watch());
            site.await_pending(&["operator", "spec.postgres_data_volume_init"]);
        }
        let mut printed = String::new();
        for script in blocks(section, "sh\n") {
            let mut shell =
                plane.start_command(plane.command("bash").env("PATH", &path).args(["-ec", script]));
            if script.contains("--wait") {
                let backup = eventually("the backup", || plane.api.list(Kind::AwxBackup, "awx", "").pop());
                shell.await_output("waits for AWXBackup");
                site.operator.complete_backup(&backup);
            }
            statuses.extend(shell.wait().code());
            printed += &shell.output();
        }
        // `…` stands for what differs each time, or is left out.
        let shown =
            blocks(section, "text\n").flat_map(str::lines).flat_map(|line| line.split('…')).map(str::trim);
        assert_says(&printed, &Vec::from_iter(shown));
    }
    assert_eq!(statuses, [0, 1, 0, 0, 0, 0]);
    assert_eq!(operator.unwrap().settle(&site.id), Outcome::Completed);
    let states = site
        .status("/history/0/steps")
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["state"].clone())
        .collect::<Value>();
    assert_eq!(states, json!(["Passed", "Passed", "Passed", "Passed", "Passed"]));
}
