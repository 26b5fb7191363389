//! Repairs that take a person's word: believing one member, going back to a backup, and giving data up.
//!
//! Invariant: in a replica set, a backup is used or data is given up only after every member has said that it has no better.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skink_db::internal::{Anatomy, HEALTH_LOG};
use skink_store::integrity::{Flaw, Salvage, impatiently};
use skink_store::{KeyRange, KeyRanges, TableId};
use skink_value::{ArrayBuf, DocBuf, Value, doc};

use crate::Healer;
use crate::assess::Assessment;
use crate::finding::{Attempt, Cure, Finding, Method, Obstacle, Trouble};
use crate::mend::Scope;
use crate::report::{Ids, long};
use crate::restore::{Restoration, size_of};
use crate::settle::Settling;
use crate::vote::Verdict;

/// For the `_id`s of all of a plan's steps together, so that it fits in a reply.
const ROOM_FOR_IDS: usize = 8 << 20;

#[derive(Default)]
pub struct Orders {
    /// The host whose version wins.
    pub trusted: Option<String>,
    pub accepts_loss: bool,
    /// Set if there is a backup. Nothing outside what has been supplied from it is then given up.
    pub backup: Option<Vec<Supply>>,
}

/// A range as a backup has it. With no entries yet, it is a request for those.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Supply {
    pub table: TableId,
    /// Of the collection, unless the table is the catalog or the bookkeeping.
    pub uuid: Option<[u8; 16]>,
    pub salvage: Salvage,
}

impl Supply {
    pub fn encode(all: &[Self]) -> Vec<u8> {
        postcard::to_stdvec(all).expect("every length is known")
    }

    pub fn decode(bytes: &[u8]) -> Option<Vec<Self>> {
        postcard::from_bytes(bytes).ok()
    }
}

/// What would be done about one finding, or about all the unreadable ranges of one table.
pub struct Step {
    pub findings: Vec<Finding>,
    /// `None` if it would stay as it is, at least in part.
    pub method: Option<Method>,
    pub from_backup: u64,
    /// The documents that cannot be recovered. There may be more if the `_id` index is damaged too.
    pub lost: Ids,
    pub is_list_whole: bool,
    /// Those of them that the backup has, in a version that would break a unique index.
    pub conflicting: Ids,
    pub obstacle: Option<String>,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// What a backup could help with.
    pub wanted: Vec<Supply>,
}

impl Plan {
    pub fn to_doc(&self) -> DocBuf {
        let step = |step: &Step| {
            let first = &step.findings[0];
            let codes: std::collections::BTreeSet<_> =
                step.findings.iter().map(|finding| finding.code.name()).collect();
            doc! {
                "ns": first.namespace,
                "index": first.index,
                "place": first.place(),
                "codes": codes.into_iter().collect::<ArrayBuf>(),
                "findings": long(step.findings.len()),
                "method": step.method.map(Method::name),
                "fromBackup": long(step.from_backup),
                "unrecoverable": long(step.lost.count),
                "ids": step.lost.listed,
                "idsAreComplete": step.is_list_whole && step.lost.listed.len() as u64 == step.lost.count,
                "conflicting": long(step.conflicting.count),
                "conflictingIds": step.conflicting.listed,
                "obstacle": step.obstacle,
            }
        };
        let wanted = Supply::encode(&self.wanted);
        doc! { "steps": self.steps.iter().map(step).collect::<ArrayBuf>(), "wanted": Value::Binary { subtype: 0, bytes: &wanted } }
    }
}

impl Orders {
    pub(crate) fn may_replace(&self, table: TableId) -> bool {
        self.accepts_loss || self.backup.iter().flatten().any(|supply| supply.table == table)
    }
}

impl Healer {
    /// Repairs all that can be. `goes_on` is asked now and then.
    pub fn repair(&self, orders: &Orders, goes_on: &dyn Fn() -> bool) {
        self.mend_all(Some(orders), Scope::Folder, goes_on);
    }

    /// Finishes a restoration that nothing else could, or fails with `obstacle`.
    pub(crate) fn follow_orders(
        &self,
        restoration: &mut Restoration<'_>,
        table: TableId,
        orders: &Orders,
        obstacle: Obstacle,
    ) -> Attempt<()> {
        let owner = self.db.owner_of(&self.store().snapshot(), table);
        // Losing some of its own entries is better for the health log than to stop taking new ones.
        let is_expendable =
            owner.as_ref().is_some_and(|owner| owner.namespace().as_str().strip_prefix("local.") == Some(HEALTH_LOG));
        let expendable = Orders { accepts_loss: true, ..Orders::default() };
        let orders = if is_expendable { &expendable } else { orders };
        let is_index = owner.as_ref().is_some_and(|owner| owner.records() != table);
        if is_index || !orders.may_replace(table) {
            return Err(obstacle);
        }
        let Assessment { patch, displaced, from_backup, adopted, lost, is_list_whole, veto, .. } =
            self.assess(owner.as_ref(), table, &restoration.left, orders, 0)?;
        let gives_up = orders.accepts_loss && veto.is_none() && (lost.count > 0 || !is_list_whole);
        let method = if gives_up {
            Method::Dropped
        } else if from_backup > 0 {
            Method::Backup
        } else {
            Method::Reread
        };
        let set_aside = self.set_aside(owner.as_ref(), table, displaced.iter())?;
        let cure = Cure { set_aside, ..Cure::by(method, size_of(&patch.entries) as u64) };
        restoration.add(patch, cure).and_then(|()| restoration.install())?;
        // The indexes and the counts still speak of what was there before, and a backup's entry knows of no later arrays.
        adopted.into_iter().chain([table]).for_each(|table| self.audits.add(table));
        match lost.count {
            _ if restoration.left.is_empty() => Ok(()),
            0 => Err(veto.unwrap_or(obstacle)),
            count => Err(Obstacle::lasting(format!(
                "{count} documents cannot come from the backup: run skink repair with --accept-loss"
            ))),
        }
    }

    /// What [`Self::repair`] would do. It changes nothing.
    pub fn plan(&self, orders: &Orders) -> Plan {
        let (mut plan, mut unreadable) = (Plan::default(), BTreeMap::<TableId, (Vec<Finding>, KeyRanges)>::new());
        impatiently(|| {
            self.hear_alarms();
            for finding in self.findings() {
                let (method, keys) = match &finding.trouble {
                    Trouble::Flaw(found) => match (&self.look_again(found)[..], found.block.table) {
                        ([], _) => (Ok(Method::Superseded), None),
                        ([Flaw { spare: Some(spare), .. }, ..], _) => (Ok((*spare).into()), None),
                        (_, None) => {
                            (Ok(if self.members().is_some() { Method::Member } else { Method::Checkpoint }), None)
                        }
                        (flaws, Some(_)) => {
                            (Ok(Method::Member), Some(flaws.iter().map(|flaw| flaw.block.keys.clone()).collect()))
                        }
                    },
                    Trouble::Documents { .. } => (Ok(Method::Member), Some(finding.trouble.keys())),
                    Trouble::Index { .. } => (Ok(Method::Documents), None),
                    Trouble::Count { .. } => (Ok(Method::Recount), None),
                    Trouble::Disagreement { table, .. } => {
                        (self.foresee_vote(*table, &finding.trouble.keys(), orders), None)
                    }
                    Trouble::Folder { .. } => (Ok(Method::Resync), None),
                };
                match finding.trouble.table().zip(keys) {
                    Some((table, keys)) => {
                        let (findings, all) = unreadable.entry(table).or_default();
                        *all = all.with(&keys);
                        findings.push(finding);
                    }
                    None => plan.steps.push(Step::new(vec![finding], method)),
                }
            }
            // Each step has two lists.
            let room = ROOM_FOR_IDS / (2 * unreadable.len().max(1));
            for (table, (findings, keys)) in unreadable {
                let step = self.foresee_restoration(table, keys, orders, room, &mut plan.wanted);
                plan.steps
                    .push(Step { findings, ..step.unwrap_or_else(|obstacle| Step::new(Vec::new(), Err(obstacle))) });
            }
        });
        plan
    }

    fn foresee_vote(&self, table: TableId, keys: &KeyRanges, orders: &Orders) -> Attempt<Method> {
        let settlement =
            self.settle(table, keys, Settling { trusted: orders.trusted.as_deref(), ..Settling::default() })?;
        match settlement.undecided {
            0 => Ok(settlement.cure.map_or(Method::Elsewhere, |cure| cure.method)),
            count => Err(Obstacle::lasting(format!(
                "no version of {count} entries has a majority: name a member with --trust"
            ))),
        }
    }

    fn foresee_restoration(
        &self,
        table: TableId,
        mut keys: KeyRanges,
        orders: &Orders,
        room: usize,
        wanted: &mut Vec<Supply>,
    ) -> Attempt<Step> {
        let owner = self.db.owner_of(&self.store().snapshot(), table);
        if owner.as_ref().is_some_and(|owner| owner.records() != table) {
            return Ok(Step::new(Vec::new(), Ok(Method::Documents)));
        }
        for range in keys.clone().into_iter().take_while(|_| self.members().is_some()) {
            let mut next = Some(range);
            while let Some((range, Ok((poll, _)))) = next.map(|range| (range.clone(), self.poll(table, &range))) {
                keys = keys.without(&Verdict::of(&poll, orders.trusted.as_deref()).settled);
                next = poll.rest_of(&range);
            }
        }
        if keys.is_empty() {
            return Ok(Step::new(Vec::new(), Ok(Method::Member)));
        }
        let request = |covered: &KeyRange| {
            let salvage = Salvage { covered: covered.clone(), ..Salvage::default() };
            Supply { table, uuid: owner.as_ref().map(Anatomy::uuid), salvage }
        };
        wanted.extend(keys.iter().map(request));
        let Assessment { from_backup, lost, conflicting, is_list_whole, veto, .. } =
            self.assess(owner.as_ref(), table, &keys, orders, room)?;
        let method = match (lost.count == 0 && is_list_whole, orders.accepts_loss) {
            _ if let Some(veto) = veto => Err(veto),
            (true, _) => Ok(if from_backup > 0 { Method::Backup } else { Method::Reread }),
            (false, true) => Ok(Method::Dropped),
            (false, false) if orders.backup.is_some() => {
                Err(Obstacle::lasting("the backup cannot supply it all: give the rest up with --accept-loss"))
            }
            (false, false) => Err(Obstacle::lasting(
                "there is no other copy: name a backup with --from, or give it up with --accept-loss",
            )),
        };
        Ok(Step { from_backup, lost, is_list_whole, conflicting, ..Step::new(Vec::new(), method) })
    }
}

impl Step {
    fn new(findings: Vec<Finding>, method: Attempt<Method>) -> Self {
        let obstacle = method.as_ref().err().map(|obstacle| obstacle.reason.clone());
        let (lost, conflicting) = Default::default();
        Self { findings, method: method.ok(), from_backup: 0, lost, is_list_whole: true, conflicting, obstacle }
    }
}
