//! The second cache: it saves reads of the data file, and whatever befalls it changes no answer.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use skink_store::fs::{FileSystem, SimulatedDisk};
use skink_store::{BlockCacheFigures, BlockCacheOptions, CacheDevice, Options, Store, TableId};

use crate::model::{check, random_transaction, read_model};
use crate::support::*;

const CACHE: &str = "cache";
const ENTRIES: u32 = 2000;
const ROOMY: u64 = 4 << 20;

fn on(device: &SimulatedDisk) -> CacheDevice {
    CacheDevice::File(device.open(CACHE).or_else(|_| device.create(CACHE)).unwrap())
}

/// The page cache holds about a third of what [`filled`] makes.
fn cached(device: CacheDevice, size: u64, throttle: Option<u8>) -> Options {
    Options { memory_budget: 144 << 10, block_cache: Some(BlockCacheOptions { device, size, throttle }), ..options() }
}

fn filled(options: Options) -> (Store, TableId) {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..ENTRIES).unwrap();
    store.close().unwrap();
    (Store::open(Arc::new(disk), options).unwrap(), table)
}

/// Returns how many pages came from the data file.
fn read_all(store: &Store, table: TableId) -> u64 {
    let before = store.figures().pages_read;
    assert_eq!(contents(&store.snapshot(), table).unwrap(), numbered(0..ENTRIES));
    store.figures().pages_read - before
}

fn figures(store: &Store) -> BlockCacheFigures {
    store.figures().block_cache.unwrap()
}

#[test]
fn it_serves_what_the_page_cache_has_lost_and_drops_what_is_freed() {
    let (store, table) = filled(cached(on(&SimulatedDisk::new(0)), ROOMY, None));
    let pages = read_all(&store, table);
    let read_ahead = store.figures().bytes_read_ahead;
    assert_eq!(read_all(&store, table), 0);
    assert_eq!(store.figures().bytes_read_ahead, read_ahead);
    assert!(figures(&store).hits > pages / 2 && figures(&store).blocks == pages);

    let mut transaction = store.begin();
    transaction.drop_table(table);
    transaction.commit().unwrap();
    store.checkpoint().unwrap();
    let after = figures(&store);
    assert_eq!((after.blocks, after.bytes, after.freed, after.failures), (0, 0, pages, 0));
}

#[test]
fn the_throttle_bounds_its_changes_and_its_file_keeps_its_size() {
    for (throttle, percentages) in [(Some(10), 8..=10), (Some(40), 35..=40), (None, 150..=200)] {
        let device = SimulatedDisk::new(0);
        let (store, table) = filled(cached(on(&device), 64 << 10, throttle));
        (0..10).for_each(|_| _ = read_all(&store, table));
        let BlockCacheFigures { lookups, inserted, evicted, bypassed, .. } = figures(&store);
        assert!(percentages.contains(&(100 * (inserted + evicted) / lookups)), "{:?}", figures(&store));
        assert!(evicted > 0 && (bypassed > 0) == throttle.is_some());
        assert_eq!(device.used(), 64 << 10);
    }
}

#[test]
fn a_cache_that_is_overwritten_or_cut_short_fills_again() {
    for harm in [|bytes: &mut Vec<u8>| bytes.fill(0x5A), Vec::clear, |bytes: &mut Vec<u8>| bytes.rotate_left(4096)] {
        let device = SimulatedDisk::new(0);
        let (store, table) = filled(cached(on(&device), ROOMY, None));
        read_all(&store, table);
        device.tamper(CACHE, harm).unwrap();
        assert!(read_all(&store, table) > 100 && figures(&store).failures > 100);
        (0..3).for_each(|_| _ = read_all(&store, table));
        assert_eq!(read_all(&store, table), 0);
    }
}

#[test]
fn a_device_that_is_full_or_keeps_failing_is_given_up() {
    let full = SimulatedDisk::new(0);
    full.set_capacity(100_000);
    let (store, table) = filled(cached(on(&full), ROOMY, None));
    assert!(read_all(&store, table) > 0 && !figures(&store).is_working);
    assert_eq!(full.used(), 4096);

    for fails_reads in [false, true] {
        let device = SimulatedDisk::new(0);
        let (store, table) = filled(cached(on(&device), ROOMY, None));
        device.set_fails_reads(fails_reads);
        device.set_failure_rate(if fails_reads { 0.0 } else { 1.0 });
        (0..3).for_each(|_| _ = read_all(&store, table));
        assert_eq!((figures(&store).is_working, figures(&store).failures), (false, 8));
        device.restart_process();
        store.close().unwrap();
        assert_eq!(device.used(), 4096);
    }
}

#[test]
fn no_fault_of_its_device_changes_an_answer() {
    let (mut hits, mut failures) = (0, 0);
    for seed in seeds(10) {
        println!("seed {seed}");
        let (disk, device, random) = (SimulatedDisk::new(seed), SimulatedDisk::new(seed), &mut Rng::with_seed(seed));
        let open = |random: &mut Rng| {
            let options = cached(on(&device), random.u64(..400_000), random.bool().then_some(50));
            Store::open(Arc::new(disk.clone()), Options { memory_budget: 16 << 10, ..options }).unwrap()
        };
        let mut store = open(random);
        let mut model = read_model(&store.snapshot());
        for _ in 0..150 {
            let (next, committed) = random_transaction(&store, &model, random);
            committed.unwrap();
            model = next;
            match random.u8(..100) {
                0..30 => check(&store.snapshot(), &model, random),
                30..36 => device.set_failure_rate([0.0, 0.0, 0.2][random.usize(..3)]),
                36..39 => device.set_fails_reads(random.u8(..4) == 0),
                39..43 => device.restart_machine(),
                43..50 => {
                    let rot = |bytes: &mut Vec<u8>| {
                        bytes.iter_mut().skip(random.usize(4096..4200)).step_by(4096).for_each(|byte| *byte ^= 1)
                    };
                    _ = device.tamper(CACHE, rot);
                }
                50..54 => {
                    (hits, failures) = (hits + figures(&store).hits, failures + figures(&store).failures);
                    drop(store);
                    device.restart_process();
                    store = open(random);
                }
                _ => {}
            }
        }
        assert_eq!(read_model(&store.snapshot()), model);
    }
    assert!(hits > 0 && failures > 0);
}

#[test]
fn a_block_that_is_evicted_while_it_is_read_is_a_miss_and_no_failure() {
    let options = Options { background: true, ..cached(on(&SimulatedDisk::new(0)), 128 << 10, None) };
    let (store, table) = filled(Options { memory_budget: 16 << 10, ..options });
    let read = |seed| {
        let mut random = Rng::with_seed(seed);
        for number in (0..5000).map(|_| random.u32(..ENTRIES / 3)) {
            assert_eq!(get(&store.snapshot(), table, &key(number)).unwrap(), Some(value(number)));
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || read(seed))));
    let BlockCacheFigures { hits, evicted, failures, .. } = figures(&store);
    assert!(hits > 0 && evicted > 0 && failures == 0, "{:?}", figures(&store));
}

fn at(path: &Path) -> (Store, TableId) {
    filled(cached(CacheDevice::Path(path.into()), ROOMY, None))
}

#[test]
fn its_file_is_private_has_one_user_and_is_left_empty() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("block-cache.skink");
    for named in [folder.path(), &path] {
        let (store, table) = at(named);
        read_all(&store, table);
        let metadata = fs::metadata(&path).unwrap();
        assert_eq!((metadata.len(), metadata.permissions().mode() & 0o777), (ROOMY, 0o600));

        let (second, second_table) = at(&path);
        assert!(read_all(&second, second_table) > 0 && !figures(&second).is_working);
        drop(second);
        assert_eq!(read_all(&store, table), 0);
        store.close().unwrap();
        assert!(fs::metadata(&path).unwrap().len() < 100 && figures(&at(&path).0).is_working);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    }
}

#[test]
fn a_file_of_the_users_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [notes, link, dangling] = ["notes", "link", "dangling"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink(&notes, &link).unwrap();
    std::os::unix::fs::symlink(folder.path().join("nothing"), &dangling).unwrap();
    for text in ["", "short", "longer than the header of a cache"] {
        fs::write(&notes, text).unwrap();
        fs::set_permissions(&notes, fs::Permissions::from_mode(0o644)).unwrap();
        for path in [&notes, &link, &dangling, &folder.path().join("missing/cache")] {
            let (store, table) = at(path);
            assert!(read_all(&store, table) > 0 && !figures(&store).is_working);
        }
        assert_eq!(fs::read_to_string(&notes).unwrap(), text);
        assert_eq!(fs::metadata(&notes).unwrap().permissions().mode() & 0o777, 0o644);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}
