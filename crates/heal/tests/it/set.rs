//! Three members on simulated disks, with the test in the place of consensus and of the network. The first is the primary.

use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use fastrand::Rng;
use skink_heal::{Check, Healer, Members, Orders};
use skink_store::fs::SimulatedDisk;
use skink_store::{EntryId, EntryReader};

use crate::site::{Model, Site, WARM};

type Wires = Arc<Mutex<[Weak<Healer>; 3]>>;

/// Says of a member, as it asks a question, whether nobody answers.
type Outage = Arc<Mutex<Option<Box<dyn FnMut(usize) -> bool + Send>>>>;

struct Wire(Wires, usize, Outage);

impl Members for Wire {
    fn own(&self) -> (u64, String) {
        (self.1 as u64, self.1.to_string())
    }

    fn others(&self) -> Vec<String> {
        (0..3).filter(|&other| other != self.1).map(|other| other.to_string()).collect()
    }

    fn ask(&self, hosts: &[String], question: &[u8]) -> Vec<io::Result<Vec<u8>>> {
        if self.2.lock().unwrap().as_mut().is_some_and(|is_cut_off| is_cut_off(self.1)) {
            return hosts.iter().map(|_| Err(io::ErrorKind::TimedOut.into())).collect();
        }
        let healer = |host: &String| self.0.lock().unwrap()[host.parse::<usize>().unwrap()].upgrade();
        hosts.iter().map(|host| healer(host).ok_or(io::ErrorKind::ConnectionRefused)?.answer(question)).collect()
    }

    fn has_caught_up(&self) -> bool {
        true
    }
}

pub struct Set {
    pub members: Vec<Site>,
    pub model: Model,
    pub outage: Outage,
    wires: Wires,
}

impl Set {
    pub fn with_people(count: i32, random: &mut Rng) -> Self {
        let members = (0..3).map(|_| Site::open(&SimulatedDisk::new(random.u64(..)), true, WARM)).collect();
        let mut set = Self { members, model: Model::new(), outage: Outage::default(), wires: Wires::default() };
        set.members[0].db.store().found(EntryId { term: 1, index: 1 }, b"members", (b"set", b"settings")).unwrap();
        (0..3).for_each(|member| set.connect(member));
        (1..3).for_each(|member| set.copy_to(member));
        set.lead();
        set.members[0].create();
        set.members[0].add_people(0..count, &mut set.model, random);
        set.replicate();
        set.checkpoint();
        set
    }

    pub fn connect(&self, member: usize) {
        self.members[member].healer.join(Box::new(Wire(Arc::clone(&self.wires), member, Arc::clone(&self.outage))));
        self.wires.lock().unwrap()[member] = Arc::downgrade(&self.members[member].healer);
    }

    pub fn disconnect(&self, member: usize) {
        self.wires.lock().unwrap()[member] = Weak::new();
    }

    pub fn copy_to(&self, member: usize) {
        let (original, store) = (self.members[0].db.store().original(), self.members[member].db.store());
        let last = original.standing.last;
        let mut place = store.begin_copy(last).unwrap();
        while let Some((part, next)) = original.part(&place).unwrap() {
            store.take_part(last, &place, &part).unwrap();
            place = next;
        }
        self.members[member].healer.note_copy(0, "0".into(), last.timestamp, original.next_table);
        store.finish_copy(&original.standing, original.next_table).unwrap();
    }

    fn lead(&self) {
        let store = self.members[0].db.store();
        let EntryId { term, index } = store.last_sequenced().entry;
        store.open_term(EntryId { term: term + 1, index: index + 1 }).unwrap();
        self.replicate();
        store.begin_lead(term + 1, Arc::new(|| {})).unwrap();
    }

    /// Commits all that the primary has sequenced, on every member.
    pub fn replicate(&self) {
        let (primary, last) = (self.members[0].db.store(), self.members[0].db.store().last_sequenced().entry.index);
        for store in self.members.iter().rev().map(|member| member.db.store()) {
            let missing = store.last_sequenced().entry.index + 1..last + 1;
            if !missing.is_empty() {
                let entries = primary.entries(&mut EntryReader::default(), missing, usize::MAX).unwrap();
                entries.iter().for_each(|entry| store.receive(entry).unwrap());
            }
            store.commit_through(last);
            store.sync_and_seal().unwrap();
        }
    }

    pub fn checkpoint(&self) {
        self.members.iter().for_each(|member| member.db.checkpoint().unwrap());
    }

    pub fn restart(&mut self, member: usize, memory_budget: usize) {
        let site = self.members.remove(member).restarted(memory_budget);
        self.members.insert(member, site);
        self.connect(member);
        if member == 0 {
            self.lead();
        }
    }

    /// Returns when every member has hashed every batch.
    pub fn db_check(&self, check: Check) {
        let handle = self.members[0].healer.begin_check(check).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| self.members[0].healer.compare_next(Instant::now()));
            loop {
                let outcome = handle.wait(Duration::from_micros(100));
                self.replicate();
                self.members[1..].iter().for_each(|member| while member.healer.compare_next(Instant::now()) {});
                if let Some(outcome) = outcome {
                    return outcome.unwrap();
                }
            }
        });
    }

    /// Gives each member a few rounds, in which one may have to wait for another. Returns the findings that are left.
    pub fn mend(&self, orders: &Orders) -> Vec<String> {
        let open = || {
            self.members
                .iter()
                .flat_map(|member| member.healer.findings())
                .map(|finding| format!("{finding:?}"))
                .collect()
        };
        for _ in 0..6 {
            self.members.iter().for_each(|member| member.healer.repair(orders, &|| false));
            if Vec::<String>::is_empty(&open()) {
                break;
            }
        }
        open()
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        for member in &self.members {
            member.assert_holds(&self.model);
            member.healer.survey(&mut |_| Ok(())).unwrap();
            assert_eq!(member.codes(), [""; 0]);
        }
    }
}
