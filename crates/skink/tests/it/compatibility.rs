//! Keeps the lists in `docs/compatibility.md` equal to the server's own tables.

use std::collections::BTreeSet;

use mongodb::bson::doc;
use skink_query::accumulator_names;
use skink_query::expression::operator_names;
use skink_query::pipeline::stage_names;

use crate::harness::Server;

const PAGE: &str = include_str!("../../../../docs/compatibility.md");

/// The paragraph under a heading must name exactly these, in backticks.
fn assert_listed<'a>(heading: &str, names: impl Iterator<Item = &'a str>) {
    let list = PAGE.split_once(&format!("### {heading}\n\n")).unwrap().1.split("\n\n").next().unwrap();
    let listed: BTreeSet<&str> = list.split('`').skip(1).step_by(2).collect();
    let actual: BTreeSet<&str> = names.collect();
    assert!(listed == actual, "{heading} differ in: {:?}", listed.symmetric_difference(&actual).collect::<Vec<_>>());
}

#[test]
fn the_page_lists_every_command_stage_and_operator() {
    let reply = Server::start(&[]).database().run_command(doc! { "listCommands": 1 }).run().unwrap();
    assert_listed("Commands", reply.get_document("commands").unwrap().keys().map(String::as_str));
    assert_listed("Stages", stage_names().chain(["$out", "$merge"]).chain(skink_server::report_names()));
    assert_listed("Filter operators", skink_query::filter::operator_names());
    assert_listed("Update operators", skink_query::update::operator_names());
    assert_listed("Accumulators", accumulator_names());
    assert_listed("Expression operators", operator_names());
}
