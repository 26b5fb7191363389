//! What a request can count on, whatever its workers do.

use std::io::Cursor;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use skink_query::parallel::{Errand, Relay, Tuning, Turn, Workers};
use skink_query::{Interrupt, Workspace};
use skink_value::{Code, Result, bail};

const BUDGET: usize = 8 << 20;

/// A head start that never runs out, so that workers do every morsel.
const PATIENT: Duration = Duration::from_secs(600);

fn workspace(head_start: Duration) -> Arc<Workspace> {
    let workers = Workers::new(2, Tuning { head_start, ..Tuning::default() });
    Workspace::with_workers(Some(workers), BUDGET, || Ok(Box::new(Cursor::new(Vec::new()))))
}

fn on_worker() -> bool {
    std::thread::current().name().is_some_and(|name| name.starts_with("worker"))
}

/// The morsels that were left to the request.
fn run(
    workspace: &Arc<Workspace>,
    work: impl Fn(u64, &mut Errand<'_>) -> Result<()> + Send + Sync + 'static,
) -> Result<Vec<u64>> {
    let mut relay = Relay::new(workspace, move |&morsel, errand| work(morsel, errand).map(|()| morsel)).unwrap();
    let (mut morsels, mut own) = (0..40, Vec::new());
    for expected in morsels.clone() {
        match relay.next(&Interrupt::default(), || morsels.next())?.unwrap() {
            Turn::Own(morsel) => own.push((morsel, assert_eq!(morsel, expected)).0),
            Turn::Done(morsel, result) => assert_eq!((morsel, result), (expected, expected)),
        }
    }
    assert!(relay.next(&Interrupt::default(), || None)?.is_none());
    Ok(own)
}

#[test]
fn a_morsel_that_fails_or_is_too_large_is_left_to_the_request() {
    let own = run(&workspace(PATIENT), |morsel, errand| match morsel {
        7 => bail!(BadValue, "a bad document"),
        20 => errand.hold(BUDGET / 4),
        _ => errand.hold(BUDGET / 256),
    });
    assert_eq!(own.unwrap(), [7, 20]);
}

#[test]
fn a_panic_fails_one_request_and_leaves_the_workers_running() {
    let workspace = workspace(PATIENT);
    for _ in 0..3 {
        let outcome = run(&workspace, |morsel, _| (assert_ne!(morsel, 3), Ok(())).1);
        assert_eq!(outcome.unwrap_err().code(), Code::InternalError);
    }
    assert!(run(&workspace, |_, _| Ok(())).unwrap().is_empty());
}

#[test]
fn a_request_ends_while_its_workers_are_stuck() {
    let (workspace, lock) = (workspace(Duration::from_millis(2)), Arc::new(std::sync::RwLock::new(())));
    let (shared, held) = (Arc::clone(&lock), lock.write().unwrap());
    let own = run(&workspace, move |_, _| (on_worker().then(|| shared.read().is_ok()), Ok(())).1);
    assert_eq!(own.unwrap().first(), Some(&0));
    drop(held);
}

#[test]
fn a_request_that_runs_out_of_time_stops_its_workers() {
    let ((started, has_started), (stopped, has_stopped)) = (mpsc::channel(), mpsc::channel());
    let endless = move |_: &(), _: &mut Errand<'_>| {
        started.send(()).unwrap();
        // This is the interrupt that a regular expression consults.
        while Interrupt::attached().check().is_ok() {
            std::thread::yield_now();
        }
        stopped.send(()).map_or(Ok(()), Ok)
    };
    let (mut relay, mut interrupt) = (Relay::new(&workspace(PATIENT), endless).unwrap(), Interrupt::default());
    let mut timer = (interrupt.watch().clone(), interrupt.clone()).1;
    let timer = std::thread::spawn(move || {
        has_started.recv().unwrap();
        timer.set_time_limit(Some(Duration::ZERO));
        has_started
    });
    let error = relay.next(&interrupt, || Some(())).err().unwrap();
    assert_eq!(error.code(), Code::MaxTimeMSExpired);
    drop(relay);
    let has_started = timer.join().unwrap();
    assert_eq!(has_stopped.iter().count(), 1 + has_started.iter().count());
}

#[test]
fn a_slow_start_offers_at_most_half_as_much_again_as_was_used() {
    let offered = AtomicU64::new(0);
    let mut relay = Relay::new(&workspace(Duration::ZERO), |_: &u64, _| Ok(())).unwrap().starting_slowly();
    for used in 1..20 {
        relay.next(&Interrupt::default(), || Some(offered.fetch_add(1, Ordering::Relaxed))).unwrap();
        assert!((used + 1..=used + 1 + used / 2).contains(&offered.load(Ordering::Relaxed)));
    }
}
