//! A geospatial index never changes an answer: seeded shapes of every size, at the poles and across the antimeridian.

use std::f64::consts::TAU;

use fastrand::Rng;
use skink_query::Description;
use skink_value::notation::parse_document;
use skink_value::{DocBuf, Value};

use crate::memory::Collection;
use crate::plan::{batch, plan_find};

const CENTERS: [(f64, f64); 6] = [(0.0, 90.0), (77.0, -89.99), (180.0, 0.0), (-179.9, 65.0), (0.0, 0.0), (9.0, 48.0)];
/// In degrees.
const SIZES: [f64; 5] = [0.000_01, 0.01, 2.0, 40.0, 170.0];
const STRICT_WINDING: &str = "crs: {type: 'name', properties: {name: 'urn:x-mongodb:crs:strictwinding:EPSG:4326'}}";

struct World {
    rng: Rng,
    center: (f64, f64),
    size: f64,
}

/// Where a walk of `degrees` along a great circle ends.
fn walk((longitude, latitude): (f64, f64), degrees: f64, bearing: f64) -> (f64, f64) {
    let ((rise, run), (across, along)) = (latitude.to_radians().sin_cos(), degrees.to_radians().sin_cos());
    let (north, east) = (across * bearing.cos(), across * bearing.sin());
    let (outward, up) = (along * run - north * rise, along * rise + north * run);
    let longitude = (longitude + east.atan2(outward).to_degrees() + 540.0) % 360.0 - 180.0;
    (longitude, up.atan2(outward.hypot(east)).to_degrees())
}

fn text((x, y): (f64, f64)) -> String {
    format!("[{x:.12}, {y:.12}]")
}

impl World {
    /// The center itself comes up often, so that shapes touch.
    fn place(&mut self) -> (f64, f64) {
        if self.rng.u8(..10) == 0 {
            self.center
        } else {
            walk(self.center, self.size * self.rng.f64(), TAU * self.rng.f64())
        }
    }

    fn pair(&mut self) -> String {
        text(self.place())
    }

    fn ring(&mut self, center: (f64, f64), radius: f64) -> String {
        let (corners, turn) = ([5, 8, 20][self.rng.usize(..3)], if self.rng.bool() { TAU } else { -TAU });
        let corner =
            |nth| walk(center, radius * (0.7 + 0.3 * self.rng.f64()), turn * f64::from(nth) / f64::from(corners));
        let corners: Vec<_> = (0..corners).map(corner).map(text).collect();
        format!("[{}, {}]", corners.join(", "), corners[0])
    }

    fn polygon(&mut self, may_have_hole: bool) -> String {
        let (center, radius) = (self.place(), self.size.min(85.0) * (0.1 + 0.9 * self.rng.f64()));
        let outline = self.ring(center, radius);
        if may_have_hole && self.rng.bool() {
            format!("[{outline}, {}]", self.ring(center, radius / 3.0))
        } else {
            format!("[{outline}]")
        }
    }

    fn area(&mut self) -> String {
        match self.rng.u8(..3) {
            0 => format!("{{type: 'MultiPolygon', coordinates: [{}, {}]}}", self.polygon(true), self.polygon(true)),
            _ => format!("{{type: 'Polygon', coordinates: {}}}", self.polygon(true)),
        }
    }

    fn shape(&mut self) -> String {
        let (first, second) =
            (self.pair(), text(walk(self.center, self.size * (0.01 + self.rng.f64()), self.rng.f64())));
        match self.rng.u8(..6) {
            0 => first,
            1 => format!("{{type: 'Point', coordinates: {first}}}"),
            2 => format!("{{type: 'MultiPoint', coordinates: [{first}, {second}]}}"),
            3 => format!("{{type: 'LineString', coordinates: [{first}, {second}]}}"),
            _ => self.area(),
        }
    }

    fn location(&mut self, is_flat: bool) -> String {
        match self.rng.u8(..10) {
            0 => "null".to_owned(),
            1 if is_flat => format!("[{}, {}]", self.pair(), self.pair()),
            _ if is_flat => self.pair(),
            _ => self.shape(),
        }
    }

    fn condition(&mut self, is_flat: bool) -> String {
        let radius = self.size * self.rng.f64();
        let region = match (self.rng.u8(..4), is_flat) {
            (0, _) => format!("$centerSphere: [{}, {:.15}]", self.pair(), radius.to_radians()),
            (1, true) => format!("$box: [{}, {}]", self.pair(), self.pair()),
            (2, true) => format!("$center: [{}, {radius:.12}]", self.pair()),
            (_, true) => format!("$polygon: [{}, {}, {}]", self.pair(), self.pair(), self.pair()),
            (1, false) => format!("$geometry: {}", self.area()),
            (2, false) => {
                format!("$geometry: {{type: 'Polygon', coordinates: {}, {STRICT_WINDING}}}", self.polygon(false))
            }
            (_, false) => return format!("{{$geoIntersects: {{$geometry: {}}}}}", self.shape()),
        };
        format!("{{$geoWithin: {{{region}}}}}")
    }
}

/// Each row's id and distance. Every row is a batch of its own.
fn run(collection: &Collection, filter: &str) -> (Vec<(i32, Option<f64>)>, Description) {
    let mut plan = plan_find(collection, &parse_document(filter).unwrap(), &DocBuf::new()).expect(filter);
    let mut rows = Vec::new();
    while collection.with_context(|context| plan.advance(context)).unwrap() {
        let Some(Value::Int32(id)) = plan.row().document.get("_id") else { panic!("a row with no id") };
        rows.push((id, plan.row().metadata.geo_distance));
        batch(collection, &mut plan, 0).unwrap();
    }
    (rows, plan.describe())
}

fn ids(collection: &Collection, filter: &str) -> Vec<i32> {
    let mut ids: Vec<_> = run(collection, filter).0.into_iter().map(|(id, _)| id).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn an_index_changes_no_answer() {
    const INDEXES: [&str; 7] = [
        "key: {'p.a': '2dsphere'}",
        "key: {k: -1, 'p.a': '2dsphere'}",
        "key: {'p.a': '2dsphere', k: 1}, coarsestIndexedLevel: 3, finestIndexedLevel: 25",
        "key: {'p.a': '2dsphere', b: '2dsphere'}, '2dsphereIndexVersion': 1",
        "key: {'p.a': '2d'}",
        "key: {'p.a': '2d', k: 1}, bits: 32, min: -200, max: 1000",
        "key: {'p.a': '2d'}, bits: 4",
    ];
    let mut matches = 0;
    for seed in 0..21 {
        let mut world = World { rng: Rng::with_seed(seed as u64), center: CENTERS[seed % 6], size: SIZES[seed % 5] };
        let (index, mut plain, mut indexed) = (INDEXES[seed % 7], Collection::default(), Collection::default());
        let is_flat = index.contains("'2d'");
        indexed.create_index(&parse_document(&format!("{{name: 'i', {index}}}")).unwrap()).unwrap();
        for id in 0..64 {
            let (first, second) = (world.location(is_flat), world.location(is_flat));
            let places =
                if id % 8 == 0 { format!("[{{a: {first}}}, {{a: {second}}}]") } else { format!("{{a: {first}}}") };
            let document = parse_document(&format!("{{_id: {id}, k: [{}, 7], p: {places}}}", id % 3)).unwrap();
            if indexed.insert(&document).is_ok() {
                plain.insert(&document).unwrap();
            }
        }
        assert!(plain.records.len() > 32, "seed {seed}");

        for round in 0..8 {
            let (first, second) = (world.condition(is_flat), world.condition(is_flat));
            let filter = match round % 4 {
                0 => format!("{{'p.a': {first}}}"),
                1 => format!("{{'p.a': {first}, k: {{$in: [0, 2]}}}}"),
                2 => format!("{{$or: [{{'p.a': {first}}}, {{'p.a': {second}, k: 1}}]}}"),
                _ => format!("{{p: {{$elemMatch: {{a: {first}}}}}}}"),
            };
            let expected = ids(&plain, &filter);
            assert_eq!(run(&indexed, &filter).1.stage, "FETCH", "seed {seed}: {filter}");
            assert_eq!(ids(&indexed, &filter), expected, "seed {seed}: {filter}");
            matches += expected.len();
        }

        for others in ["k: {$in: [1, 7]}", "k: {$lt: 2}"] {
            let operator = if is_flat && world.rng.bool() { "$near" } else { "$nearSphere" };
            let near = format!("{others}, 'p.a': {{{operator}: {}", world.pair());
            let (all, _) = run(&indexed, &format!("{{{near}}}}}"));
            assert!(all.is_sorted_by_key(|&(id, distance)| (distance, id)), "seed {seed}: {near}");
            let anywhere = format!("{{{others}, 'p.a': {{$geoWithin: {{$centerSphere: [[0, 0], 4]}}}}}}");
            assert_eq!(ids(&indexed, &format!("{{{near}}}}}")), ids(&plain, &anywhere), "seed {seed}: {near}");

            let [least, most] = [all.len() / 3, all.len() * 2 / 3].map(|rank| all[rank].1.unwrap());
            let ring = format!("{{{near}, $minDistance: {least:e}, $maxDistance: {most:e}}}}}");
            let expected = all.iter().copied().filter(|(_, distance)| (least..=most).contains(&distance.unwrap()));
            assert_eq!(run(&indexed, &ring).0, Vec::from_iter(expected), "seed {seed}: {ring}");
        }
    }
    assert!(matches > 500, "only {matches} matches");
}
