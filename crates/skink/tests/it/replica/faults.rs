//! Registers and transfers, under kills, pauses, partitions, wipes and changes of membership.
//!
//! The seed chooses the faults and the operations. How they interleave is the machine's doing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use porcupine_rs::{Model, Operation, check_operations};
use rustix::process::Signal;
use skink_value::DocBuf;

use super::client::{ANY_MEMBER, Line, batch, code, number, numbered};
use super::set::Set;
use crate::harness::{PATIENCE, Server};

const MEMBERS: usize = 4;
const REGISTERS: i64 = 2;
const ACCOUNTS: i64 = 5;
const SETTINGS: &str = "electionTimeoutMillis: 300";
const FAULTS: usize = 10;

/// The errors after which a retryable write may be sent again.
const RETRYABLE: [i64; 6] = [91, 10107, 11600, 11602, 13435, 13436];

#[derive(Clone, Copy, Debug)]
enum Step {
    Read(i64),
    Write(i64),
    Increment { to: i64 },
    Swap { from: i64, to: i64, took_place: bool },
}

#[derive(Clone, Debug)]
struct Registers;

impl Model for Registers {
    type State = [i64; REGISTERS as usize];
    type Op = (usize, Step);
    type Metadata = ();

    fn partition_operations(history: &[Operation<Self>]) -> Vec<Vec<Operation<Self>>> {
        (0..REGISTERS as usize)
            .map(|key| history.iter().filter(|operation| operation.op.0 == key).cloned().collect())
            .collect()
    }

    fn init() -> Self::State {
        Default::default()
    }

    fn step(state: &Self::State, &(key, step): &Self::Op) -> (bool, Self::State) {
        let (old, mut next) = (state[key], *state);
        let is_possible;
        (is_possible, next[key]) = match step {
            Step::Read(value) => (value == old, old),
            Step::Write(value) => (true, value),
            Step::Increment { to } => (to == old + 1, to),
            Step::Swap { from, to, took_place } => (took_place == (from == old), if took_place { to } else { old }),
        };
        (is_possible, next)
    }
}

/// Stays with a member for as long as that serves it, so that some are still with a primary that has been deposed.
struct Client {
    id: u64,
    lines: Vec<Line>,
    member: usize,
    random: Rng,
    writes: u64,
}

impl Client {
    fn new(set: &Set, seed: u64, id: u64) -> Self {
        let lines = set.hosts.iter().map(|host| Line::new(host, Duration::from_millis(500))).collect();
        Self { id, lines, member: 0, random: Rng::with_seed(seed * 100 + id), writes: 0 }
    }

    fn try_once(&mut self, command: &str) -> Option<DocBuf> {
        let reply = self.lines[self.member].try_run(command).filter(|reply| !RETRYABLE.contains(&code(reply)));
        if reply.is_none() {
            self.member = self.random.usize(..MEMBERS);
            sleep(Duration::from_millis(5));
        }
        reply
    }

    fn insist(&mut self, command: &str) -> DocBuf {
        let deadline = Instant::now() + PATIENCE;
        let mut attempts = std::iter::repeat_with(|| self.try_once(command)).take_while(|_| Instant::now() < deadline);
        attempts.find_map(|reply| reply).unwrap_or_else(|| panic!("no member answers {command}"))
    }

    fn next_number(&mut self) -> String {
        self.writes += 1;
        numbered(self.id, self.writes)
    }

    fn read(key: usize) -> String {
        format!("{{find: 'registers', filter: {{_id: {key}}}, readConcern: {{level: 'linearizable'}}}}")
    }

    fn use_registers(mut self, start: Instant, is_over: &AtomicBool) -> Vec<Operation<Registers>> {
        let (mut history, mut seen) = (Vec::new(), Registers::init());
        while !is_over.load(Relaxed) {
            let (key, call_time) = (self.random.usize(..REGISTERS as usize), start.elapsed().as_nanos() as i64);
            let (retryable, from, to) = (self.next_number(), seen[key], (self.writes * 10 + self.id) as i64 * 10_000);
            let kind = if self.id == 0 { 0 } else { self.random.u8(..4) };
            let mut change = |filter: String, update: String| {
                let reply = self.insist(&format!("{{findAndModify: 'registers', query: {{_id: {key}{filter}}}, update: {update}, new: true, {retryable}}}"));
                assert_eq!(code(&reply), 0, "{reply}");
                number(&reply, "value.v")
            };
            let step = match kind {
                1 => Step::Write(change(String::new(), format!("{{$set: {{v: {to}}}}}")).unwrap()),
                2 => Step::Increment { to: change(String::new(), "{$inc: {v: 1}}".into()).unwrap() },
                3 => Step::Swap {
                    from,
                    to,
                    took_place: change(format!(", v: {from}"), format!("{{$set: {{v: {to}}}}}")).is_some(),
                },
                _ => match self.try_once(&Self::read(key)) {
                    Some(reply) => Step::Read(number(&batch(&reply)[0], "v").unwrap()),
                    None => continue,
                },
            };
            if let Step::Read(value) | Step::Write(value) | Step::Increment { to: value } = step {
                seen[key] = value;
            }
            history.push(Operation {
                client_id: None,
                call_time,
                return_time: start.elapsed().as_nanos() as i64,
                op: (key, step),
                metadata: None,
            });
            sleep(Duration::from_millis(self.random.u64(..10)));
        }
        history
    }

    /// Returns the ids of the transfers that took place. Of all the others it is certain that they did not.
    fn transfer(mut self, is_over: &AtomicBool) -> Vec<i64> {
        let mut committed = Vec::new();
        while !is_over.load(Relaxed) {
            let (part, id) = (self.next_number() + ", autocommit: false", (self.writes * 10 + self.id) as i64);
            let (from, to, amount) =
                (self.random.i64(0..ACCOUNTS), self.random.i64(0..ACCOUNTS), self.random.i64(1..100));
            let pay = |account, amount| {
                format!("update: 'accounts', updates: [{{q: {{_id: {account}}}, u: {{$inc: {{balance: {amount}}}}}}}]")
            };
            let steps = [
                format!("{{{}, {part}, startTransaction: true}}", pay(from, -amount)),
                format!("{{{}, {part}}}", pay(to, amount)),
                format!(
                    "{{insert: 'ledger', documents: [{{_id: {id}, from: {from}, to: {to}, amount: {amount}}}], {part}}}"
                ),
            ];
            if steps.iter().all(|step| self.try_once(step).is_some_and(|reply| code(&reply) == 0)) {
                let reply = self.insist(&format!("{{commitTransaction: 1, {part}, $db: 'admin'}}"));
                assert!([0, 112, 251].contains(&code(&reply)), "{reply}");
                committed.extend((code(&reply) == 0).then_some(id));
            }
            sleep(Duration::from_millis(self.random.u64(..10)));
        }
        committed
    }

    fn audit(mut self, is_over: &AtomicBool) {
        while !is_over.load(Relaxed) {
            self.member = self.random.usize(..MEMBERS);
            if let Some(reply) = self.try_once(&format!("{{find: 'accounts', {ANY_MEMBER}}}")) {
                let balances: Vec<_> =
                    batch(&reply).iter().map(|account| number(account, "balance").unwrap()).collect();
                assert_eq!((balances.len() as i64, balances.iter().sum()), (ACCOUNTS, 0), "half a transfer is visible");
            }
            sleep(Duration::from_millis(5));
        }
    }
}

fn make_trouble(set: &mut Set, random: &mut Rng) {
    let (mut paused, mut may_wipe) = (BTreeSet::new(), true);
    let ask = |set: &Set, member: usize, command: &str| {
        Line::new(&set.hosts[member], Duration::from_millis(200)).try_run(command)
    };
    let recover = |set: &mut Set, paused: &mut BTreeSet<usize>| {
        set.heal();
        std::mem::take(paused)
            .into_iter()
            .for_each(|member| set.servers[member].iter().for_each(|server| server.signal(Signal::CONT)));
        (0..MEMBERS).for_each(|member| _ = set.servers[member].is_none().then(|| set.start(member)));
    };
    for round in 0..FAULTS {
        sleep(Duration::from_millis(random.u64(100..600)));
        if round % 2 == 1 && random.u8(..4) > 0 {
            recover(set, &mut paused);
            continue;
        }
        let running: Vec<_> =
            (0..MEMBERS).filter(|member| set.servers[*member].is_some() && !paused.contains(member)).collect();
        let is_primary =
            |&member: &usize| ask(set, member, "{hello: 1}").is_some_and(|hello| hello.contains("electionId"));
        let (primary, (fault, aims_at_primary, any, other)) = (
            running.iter().copied().find(is_primary),
            (random.u8(..10), random.u8(..3) > 0, random.usize(..12), random.usize(..MEMBERS)),
        );
        let Some(target) = primary.filter(|_| aims_at_primary).or(running.get(any % running.len().max(1)).copied())
        else {
            continue;
        };
        println!("fault {fault} on {target}, with {primary:?} as the primary");
        match fault {
            0 | 1 => set.stop(target, Server::kill),
            2 => set.stop(target, Server::terminate),
            3 => {
                set.servers[target].as_ref().unwrap().signal(Signal::STOP);
                paused.insert(target);
            }
            4 => set.isolate(target),
            5 => {
                let others = (0..MEMBERS).filter(|&member| member != target && (member != other || any < 6));
                set.network
                    .cuts
                    .lock()
                    .unwrap()
                    .extend(others.map(|member| if any % 2 == 0 { (target, member) } else { (member, target) }));
            }
            6 => _ = ask(set, target, "{replSetStepDown: 1, secondaryCatchUpPeriodSecs: 1, force: true, $db: 'admin'}"),
            // A second could be a majority's data.
            7 if std::mem::take(&mut may_wipe) => set.wipe(target),
            _ => {
                let members: Vec<_> =
                    (0..MEMBERS).filter(|&member| member != other || any < 4).map(|member| (member, "")).collect();
                let config = set.config(round as i64 + 2, &members, SETTINGS);
                primary.map(|primary| ask(set, primary, &format!("{{replSetReconfig: {config}, $db: 'admin'}}")));
            }
        }
    }
    recover(set, &mut paused);
    set.await_whole();
}

/// Ends the clients even if the test fails.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn run(seed: u64) {
    let mut set = Set::of(MEMBERS);
    (0..MEMBERS).for_each(|member| set.start(member));
    set.initiate(&[""; 3], SETTINGS);
    let mut owner = Client::new(&set, seed, 9);
    let all = |count, field| (0..count).map(|id| format!("{{_id: {id}, {field}: 0}}")).collect::<Vec<_>>().join(", ");
    for (collection, documents) in
        [("registers", all(REGISTERS, "v")), ("accounts", all(ACCOUNTS, "balance")), ("ledger", all(1, "amount"))]
    {
        let command = format!("{{insert: '{collection}', documents: [{documents}], {}}}", owner.next_number());
        assert_eq!(code(&owner.insist(&command)), 0);
    }
    assert_eq!(code(&owner.insist("{createIndexes: 'accounts', indexes: [{key: {balance: 1}, name: 'balance'}]}")), 0);
    set.await_equal();

    let (start, is_over) = (Instant::now(), &AtomicBool::new(false));
    let (mut history, committed) = std::thread::scope(|scope| {
        let client = |id| Client::new(&set, seed, id);
        let users: Vec<_> =
            (0..4).map(client).map(|client| scope.spawn(move || client.use_registers(start, is_over))).collect();
        let payers: Vec<_> = (4..6).map(client).map(|client| scope.spawn(move || client.transfer(is_over))).collect();
        let auditor = client(6);
        scope.spawn(move || auditor.audit(is_over));
        let ending = Ending(is_over);
        make_trouble(&mut set, &mut Rng::with_seed(seed));
        drop(ending);
        let history: Vec<_> = users.into_iter().flat_map(|user| user.join().unwrap()).collect();
        (history, payers.into_iter().flat_map(|payer| payer.join().unwrap()).collect::<BTreeSet<_>>())
    });

    for key in 0..REGISTERS as usize {
        let (time, value) =
            (start.elapsed().as_nanos() as i64, number(&batch(&owner.insist(&Client::read(key)))[0], "v").unwrap());
        history.push(Operation {
            client_id: None,
            call_time: time,
            return_time: time + 1,
            op: (key, Step::Read(value)),
            metadata: None,
        });
    }
    assert!(check_operations(&history), "the history is not linearizable: {history:?}");
    let mut read_all =
        |collection| {
            batch(&owner.insist(&format!(
                "{{find: '{collection}', batchSize: 100000, readConcern: {{level: 'linearizable'}}}}"
            )))
        };
    let (ledger, mut balances) = (read_all("ledger").split_off(1), BTreeMap::<_, i64>::new());
    assert_eq!(ledger.iter().map(|transfer| number(transfer, "_id").unwrap()).collect::<BTreeSet<_>>(), committed);
    for transfer in &ledger {
        *balances.entry(number(transfer, "from")).or_default() -= number(transfer, "amount").unwrap();
        *balances.entry(number(transfer, "to")).or_default() += number(transfer, "amount").unwrap();
    }
    for account in read_all("accounts") {
        assert_eq!(number(&account, "balance"), Some(*balances.entry(number(&account, "_id")).or_default()));
    }
    set.await_equal();
    let term = number(&set.run(set.primary(), "{replSetGetStatus: 1, $db: 'admin'}"), "term").unwrap_or(0);
    println!("seed {seed} held: {} operations, {} transfers, {term} terms", history.len(), committed.len());
}

/// `SKINK_SEEDS` gives another count of seeds, or a range such as `41..42`.
#[test]
fn the_history_is_linearizable_and_the_members_end_equal() {
    let seeds = std::env::var("SKINK_SEEDS").unwrap_or_else(|_| "4".into());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("seed {seed}");
        run(seed);
    }
}

#[test]
fn the_checker_notices_a_lost_write_and_one_applied_twice() {
    let in_turn = |steps: &[Step]| {
        let operation = |(time, &step): (i64, &Step)| Operation::<Registers> {
            client_id: None,
            call_time: 2 * time,
            return_time: 2 * time + 1,
            op: (0, step),
            metadata: None,
        };
        check_operations(&(0_i64..).zip(steps).map(operation).collect::<Vec<_>>())
    };
    assert!(in_turn(&[Step::Write(5), Step::Increment { to: 6 }, Step::Read(6)]));
    assert!(!in_turn(&[Step::Write(5), Step::Read(0)]));
    assert!(!in_turn(&[Step::Increment { to: 1 }, Step::Read(2)]));
}
