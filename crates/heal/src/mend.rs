//! Rounds of repair: turns alarms into findings, and tries those that are due.
//!
//! Invariant: a finding is closed only after a second look, at the device itself, no longer finds it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use skink_store::integrity::{Alarm, BlockKind, Flaw, LogCure, Ticket, impatiently};
use skink_store::{KeyRange, KeyRanges, Lead, Role, TableId};
use skink_value::{Namespace, Result};

use crate::Healer;
use crate::finding::{Attempt, Cure, Finder, Finding, Method, Obstacle, Trouble, Turn, is_same_block};
use crate::orders::Orders;
use crate::restore::Restoration;
use crate::settle::Settling;

const LONGEST_IDLE: Duration = Duration::from_secs(10);

/// However many reads meet a finding that may be repairable by now, it is tried no more often than this.
const SHORTEST_RETRY: Duration = Duration::from_millis(250);

/// Damaged records of the log wait this long for a member that has them. Then the history through them is given up.
const PATIENCE_WITH_MEMBERS: Duration = Turn::FRESH;

/// What a repair on request is of.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Folder,
    Tables(&'a [TableId]),
}

impl Scope<'_> {
    pub fn covers(self, table: Option<TableId>) -> bool {
        match self {
            Self::Folder => true,
            Self::Tables(tables) => table.is_some_and(|table| tables.contains(&table)),
        }
    }
}

impl Healer {
    pub(crate) fn keep_mending(&self) {
        while self.rest.check().is_ok() {
            self.mend_due();
            let next = self.ledger.lock().open.iter().map(|finding| finding.turn.due).min();
            self.store().await_alarms(next.into_iter().fold(Instant::now() + LONGEST_IDLE, Instant::min));
        }
    }

    /// One round, as the background makes it.
    pub fn mend_due(&self) {
        let _alone = self.mending.lock();
        let (ticket, now) = (self.hear_alarms(), Instant::now());
        let due = self.ledger.lock().open.iter().filter(|finding| finding.turn.due <= now).cloned().collect();
        self.mend(due, self.settings.repairs_unasked().then_some(&Orders::default()));
        let is_imminent = self.ledger.lock().open.iter().any(|finding| finding.turn.is_imminent());
        self.store().tell_readers((!is_imminent).then_some(ticket));
        self.save();
    }

    /// Makes those repairs to one collection and its indexes that need nobody's word. `goes_on` is asked now and then.
    pub fn repair_collection(&self, namespace: &Namespace, goes_on: &dyn Fn() -> bool) -> Result<()> {
        let tables = self.db.anatomy(&self.store().snapshot(), namespace)?.tables();
        self.mend_all(Some(&Orders::default()), Scope::Tables(&tables), goes_on);
        Ok(())
    }

    /// Tries every finding, and goes on while that gets anywhere or may in a moment. With no orders it only narrows them.
    pub(crate) fn mend_all(&self, orders: Option<&Orders>, scope: Scope<'_>, goes_on: &dyn Fn() -> bool) {
        const MOST_ROUNDS: usize = 200;
        let findings = || -> Vec<Finding> {
            self.findings().into_iter().filter(|finding| scope.covers(finding.trouble.table())).collect()
        };
        for _ in 0..MOST_ROUNDS {
            let alone = self.mending.lock();
            self.hear_alarms();
            self.run_audits(&mut |_| self.rest.check(), true, scope);
            let before: Vec<u64> = findings().iter().map(|finding| finding.id).collect();
            self.mend(findings(), orders);
            self.hear_alarms();
            drop(alone);
            let open = findings();
            let has_progressed = !open.iter().map(|finding| finding.id).eq(before) || self.audits.has_any(scope);
            let is_imminent = open.iter().any(|finding| finding.turn.is_imminent());
            if !goes_on() || !(has_progressed || (is_imminent && self.rest.sleep(Duration::from_millis(50)).is_ok())) {
                break;
            }
        }
        self.store().wake_attendant();
        self.save();
    }

    pub(crate) fn hear_alarms(&self) -> Ticket {
        let (alarms, ticket) = self.store().take_alarms();
        let report = |flaws: Vec<Flaw>| {
            flaws.into_iter().for_each(|flaw| _ = self.open_finding(Trouble::Flaw(flaw), Finder::Read))
        };
        impatiently(|| {
            for alarm in alarms {
                match alarm {
                    Alarm::Blemish(mut flaw) => {
                        self.store().locate(&mut flaw);
                        report(vec![flaw]);
                    }
                    Alarm::Mended(flaw) => {
                        let cure = Cure::by(flaw.spare.map_or(Method::Superseded, Method::from), flaw.block.length);
                        self.open_finding(Trouble::Flaw(flaw), Finder::Start)
                            .inspect(|&id| self.close_finding(id, cure, Duration::ZERO));
                    }
                    Alarm::Range(table, keys) if !self.hasten(table, &keys) => {
                        report(self.store().examine(table, &keys))
                    }
                    Alarm::Range(..) => {}
                    Alarm::Log => {
                        self.store().log_segments().iter().for_each(|(name, _)| report(self.store().examine_log(name)))
                    }
                    Alarm::Suspect(table) => self.audits.add(table),
                }
            }
        });
        ticket
    }

    /// Returns whether open findings account for all of a range that could not be read.
    fn hasten(&self, table: TableId, keys: &KeyRange) -> bool {
        let mut known = Vec::new();
        for Finding { trouble, turn, .. } in &mut self.ledger.lock().open {
            if let Trouble::Flaw(Flaw { block, spare: None, .. }) = trouble
                && block.table == Some(table)
                && block.keys.overlaps(keys)
            {
                known.push(block.keys.clone());
                if turn.is_hopeful {
                    turn.due = turn.due.min(turn.tried.map_or(turn.due, |tried| tried + SHORTEST_RETRY));
                }
            }
        }
        KeyRanges::from(keys.clone()).without(&known.into_iter().collect()).is_empty()
    }

    /// With no orders, nothing is changed.
    fn mend(&self, findings: Vec<Finding>, orders: Option<&Orders>) {
        let (mut spared, mut unreadable, mut others) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let snapshot = self.store().snapshot();
        for finding in findings.into_iter().take_while(|_| self.rest.check().is_ok()) {
            let began = Instant::now();
            let is_of_set = matches!(finding.trouble, Trouble::Disagreement { .. } | Trouble::Folder { .. });
            let is_moot = finding.trouble.table().is_some_and(|table| snapshot.kind(table).is_none())
                || (is_of_set && self.store().standing().role == Role::Alone && self.store().lead() != Lead::NONE);
            let Trouble::Flaw(found) = &finding.trouble else {
                match is_moot {
                    true => self.close_finding(finding.id, Cure::by(Method::Superseded, 0), Duration::ZERO),
                    false => others.push(finding),
                }
                continue;
            };
            let flaws = impatiently(|| self.look_again(found));
            match (flaws.first(), found.block.table) {
                (None, _) => {
                    let cure = found
                        .spare
                        .map_or(Cure::by(Method::Superseded, 0), |spare| Cure::by(spare.into(), found.block.length));
                    self.close_finding(finding.id, cure, began.elapsed());
                }
                (Some(Flaw { spare: None, .. }), Some(table)) => {
                    // An index is made from its documents, and nothing is known of either without the catalog.
                    let order = (table > TableId::BOOKKEEPING, finding.index.is_some(), table);
                    unreadable.entry(order).or_default().push((finding, flaws));
                }
                (Some(flaw), _) if flaw.block.kind == BlockKind::Log => others.push(finding),
                (Some(_), _) => spared.push((finding, flaws)),
            }
        }
        drop(snapshot);
        impatiently(|| {
            let Some(orders) = orders else {
                let ids = spared.iter().chain(unreadable.values().flatten()).map(|(finding, _)| finding).chain(&others);
                return ids.for_each(|finding| self.hold_back(finding));
            };
            self.rewrite(&spared);
            unreadable.into_iter().for_each(|((.., table), findings)| self.restore(table, &findings, orders));
            others.sort_by_key(|finding| (finding.index.is_some(), finding.code == crate::Code::CountMismatch));
            for finding in others {
                let began = Instant::now();
                match self.mend_one(&finding, orders) {
                    Ok(cure) => self.close_finding(finding.id, cure, began.elapsed()),
                    Err(obstacle) => self.put_off(finding.id, obstacle),
                }
            }
        });
    }

    fn hold_back(&self, finding: &Finding) {
        if let Trouble::Disagreement { table, ref keys, is_narrowed: false } = finding.trouble
            && self.settle(table, &keys.clone().into(), Settling { logs_disputes: true, ..Settling::default() }).is_ok()
        {
            self.note_narrowed(finding.id);
        }
        self.put_off(finding.id, Obstacle::lasting("repairs wait for skink repair"));
    }

    fn note_narrowed(&self, id: u64) {
        if let Some(Finding { trouble: Trouble::Disagreement { is_narrowed, .. }, .. }) = self.ledger.lock().finding(id)
        {
            *is_narrowed = true;
        }
    }

    /// What is wrong now where a flaw was.
    pub(crate) fn flaws_near(&self, found: &Flaw) -> Vec<Flaw> {
        let block = &found.block;
        match (block.kind, block.table) {
            (BlockKind::Log, _) => self.store().examine_log(&block.file),
            (BlockKind::Superblock | BlockKind::Manifest, _) => self.store().examine_roots(),
            // One key leads to it, and all its keys could be a whole table.
            (_, Some(table)) if found.spare.is_some() => {
                self.store().examine(table, &KeyRange::only(&block.keys.start))
            }
            (_, Some(table)) => self.store().examine(table, &block.keys),
            (_, None) => Vec::new(),
        }
    }

    /// The flaw as it is now: none, itself, or the pieces of the range that a checkpoint has since recorded as lost.
    /// Any other that it comes upon becomes a finding.
    pub(crate) fn look_again(&self, found: &Flaw) -> Vec<Flaw> {
        let (same, others): (Vec<_>, _) =
            self.flaws_near(found).into_iter().partition(|flaw| is_same_block(flaw, found));
        others.into_iter().for_each(|flaw| _ = self.open_finding(Trouble::Flaw(flaw), Finder::Scrub));
        same
    }

    fn conclude(&self, (finding, flaws): &(Finding, Vec<Flaw>), cure: Cure, outcome: &Attempt<()>, began: Instant) {
        let Trouble::Flaw(found) = &finding.trouble else { return };
        let is_gone = self.look_again(&Flaw { spare: flaws[0].spare, ..found.clone() }).is_empty();
        if cure.set_aside.is_some() {
            self.note_progress(finding.id, &cure);
        }
        match outcome {
            _ if is_gone => self.close_finding(finding.id, cure, began.elapsed()),
            Ok(()) => self.put_off(finding.id, Obstacle::passing("it is still there after a repair")),
            Err(obstacle) => self.put_off(finding.id, obstacle.clone()),
        }
    }

    fn rewrite(&self, findings: &[(Finding, Vec<Flaw>)]) {
        let (flaws, began): (Vec<_>, _) =
            (findings.iter().flat_map(|(_, flaws)| flaws.clone()).collect(), Instant::now());
        let outcome = if flaws.is_empty() { Ok(()) } else { self.store().rewrite(&flaws).map_err(Obstacle::from) };
        for each @ (_, flaws) in findings {
            let method = flaws[0].spare.map_or(Method::Superseded, Method::from);
            self.conclude(each, Cure::by(method, flaws[0].block.length), &outcome, began);
        }
    }

    fn restore(&self, table: TableId, findings: &[(Finding, Vec<Flaw>)], orders: &Orders) {
        let (flaws, began) = (findings.iter().flat_map(|(_, flaws)| flaws), Instant::now());
        let mut restoration =
            Restoration::begin(self, table, flaws.clone().map(|flaw| flaw.block.keys.clone()).collect());
        let outcome = restoration.by_all_means(orders.trusted.as_deref());
        let outcome = outcome.or_else(|obstacle| self.follow_orders(&mut restoration, table, orders, obstacle));
        // What took orders or a long wait may have come from a member that has given documents up, or gone back to a backup.
        let has_waited = findings.iter().any(|(finding, _)| finding.obstacle.is_some() && !finding.turn.is_imminent());
        if restoration.cure.method == Method::Member && (has_waited || orders.may_replace(table)) {
            self.audits.add(table);
        }
        if { flaws }.any(|flaw| flaw.block.kind == BlockKind::Inner) {
            self.store()
                .free_orphans()
                .unwrap_or_else(|error| tracing::warn!(%error, "Some space was not freed after a repair"));
        }
        let share = Cure { bytes: restoration.cure.bytes / findings.len() as u64, ..restoration.cure };
        findings.iter().for_each(|each| self.conclude(each, share.clone(), &outcome, began));
    }

    fn mend_one(&self, finding: &Finding, orders: &Orders) -> Attempt<Cure> {
        match &finding.trouble {
            Trouble::Flaw(flaw) => self.mend_log(flaw, finding.turn.known_since),
            Trouble::Documents { table, .. } => {
                self.mend_documents(finding.id, *table, &finding.trouble.keys(), orders)
            }
            Trouble::Index { table, of, records, .. } => self.mend_index(
                finding.id,
                *table,
                finding.trouble.keys(),
                (*of, &records.iter().cloned().collect()),
                orders,
            ),
            Trouble::Count { table } => self.recount(*table),
            Trouble::Disagreement { table, keys, is_narrowed } => {
                self.mend_disagreement(finding, *table, keys, *is_narrowed, orders)
            }
            Trouble::Folder { lost_everything } => {
                match self.members.get().is_some_and(|members| members.has_caught_up()) {
                    true if *lost_everything => Ok(Cure::by(Method::Resync, self.store().figures().stored_bytes)),
                    true => Ok(Cure::by(Method::Member, 0)),
                    false => Err(Obstacle::passing("it has not caught up with the primary yet")),
                }
            }
        }
    }

    fn mend_log(&self, flaw: &Flaw, known_since: Instant) -> Attempt<Cure> {
        let (mut sources, mut bytes, mut silence) = (Vec::new(), flaw.block.length, None);
        let mut source = |indexes| {
            let (entries, host) = self.fetch_entries(&indexes).map_err(|obstacle| silence = Some(obstacle)).ok()??;
            bytes = entries.iter().map(|entry| entry.as_bytes().len() as u64).sum();
            sources.push(host);
            Some(entries)
        };
        let mut cure = self.store().mend_log(flaw, &mut source, false)?;
        if cure.is_none() {
            silence.filter(|_| known_since.elapsed() < PATIENCE_WITH_MEMBERS).map_or(Ok(()), Err)?;
            cure = self.store().mend_log(flaw, &mut |_| None, true)?;
        }
        let method = match cure {
            Some(LogCure::Spare(spare)) => spare.into(),
            Some(LogCure::Fetched) => Method::Member,
            Some(LogCure::Checkpointed) => Method::Checkpoint,
            Some(LogCure::Gone) | None => Method::Superseded,
        };
        sources.retain(|_| method == Method::Member);
        match self.look_again(flaw).is_empty() {
            true => Ok(Cure { sources, ..Cure::by(method, bytes) }),
            false => Err(Obstacle::passing("it is still there after a repair")),
        }
    }

    fn mend_disagreement(
        &self,
        finding: &Finding,
        table: TableId,
        keys: &KeyRange,
        is_narrowed: bool,
        orders: &Orders,
    ) -> Attempt<Cure> {
        let (keys, trusted) = (KeyRanges::from(keys.clone()), orders.trusted.as_deref());
        let settled =
            self.settle(table, &keys, Settling { logs_disputes: !is_narrowed, acts_for: Some(finding.id), trusted })?;
        self.note_narrowed(finding.id);

        if settled.cure.is_some() {
            self.audits.add(table);
        }
        match settled.cure {
            _ if settled.undecided > 0 && settled.silences.is_empty() => Err(Obstacle::lasting(format!(
                "no version of {} entries has a majority of independent members: run skink repair with --trust",
                settled.undecided
            ))),

            Some(cure) if settled.undecided == 0 => Ok(cure),
            _ if !settled.silences.is_empty() => {
                Err(Obstacle::passing(format!("not every member answers ({})", settled.silences.join("; "))))
            }
            _ if !settled.outvoted.is_empty() => Err(Obstacle::passing(format!(
                "{} has been outvoted, and has yet to repair its copy",
                Vec::from_iter(settled.outvoted).join(", ")
            ))),
            _ => Ok(Cure::by(if is_narrowed { Method::Elsewhere } else { Method::Superseded }, 0)),
        }
    }
}
