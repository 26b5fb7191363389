//! A set of three members on this machine, with default settings and `w: "majority"`.
//!
//! `MONGOD=path cargo bench -p skink --bench replica_set` measures that MongoDB too. `SKINK=path` chooses another build.
//!
//! - Inserts: 16 connections insert documents of 200 bytes, one at a time. CPU time is that of all three members.
//! - A hot document: 16 connections `$inc` the same one.
//! - A secondary's reads: one connection reads by `_id` every 2 ms, first with no writes and then during those inserts.
//!   That member and its reader get one core to themselves, as if on a machine of their own, and all else gets the others.
//! - Failover: from `kill -9` of the primary to the end of a driver's next insert.
//!
//! Each figure is the median of three turns. The clients share the machine's cores with the members.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicI64, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use skink_value::{ArrayBuf, Doc, DocBuf, Value, array, doc};
use tempfile::TempDir;

const CONNECTIONS: usize = 16;
const TURN: Duration = Duration::from_secs(5);
const TURNS: usize = 3;

struct Connection(TcpStream);

impl Connection {
    fn to(port: u16) -> std::io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_nodelay(true).map(|()| Self(stream))
    }

    fn run(&mut self, command: &Doc) -> std::io::Result<DocBuf> {
        let header = [21 + command.size() as i32, 1, 0, 2013, 0].map(i32::to_le_bytes).concat();
        self.0.write_all(&[&header[..], &[0], command.as_bytes()].concat())?;
        let (mut reply, mut filled) = (vec![0; 16 << 10], 0);
        while filled < 4 || filled < u32::from_le_bytes(*reply.first_chunk().unwrap()) as usize {
            filled += std::num::NonZero::new(self.0.read(&mut reply[filled..])?)
                .ok_or(std::io::ErrorKind::UnexpectedEof)?
                .get();
        }
        Ok(Doc::from_trusted(&reply[21..filled]).to_owned())
    }

    fn write(&mut self, mut command: DocBuf) {
        command.push("writeConcern", doc! { "w": "majority" }).push("$db", "bench");
        let reply = self.run(&command).unwrap();
        assert!(matches!(reply.get("n"), Some(Value::Int32(1))) && !reply.contains("writeConcernError"), "{reply}");
    }
}

struct Set {
    program: Vec<String>,
    folder: TempDir,
    ports: [u16; 3],
    members: Vec<Child>,
}

impl Drop for Set {
    fn drop(&mut self) {
        self.members.iter_mut().for_each(|member| _ = member.kill().and_then(|()| member.wait()));
    }
}

impl Set {
    fn start(program: Vec<String>) -> Self {
        let ports = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|listener| listener.local_addr().unwrap().port());
        let mut set = Self { program, folder: TempDir::new().unwrap(), ports, members: Vec::new() };
        set.members = ports.iter().map(|&port| set.spawn(port)).collect();
        let members: ArrayBuf =
            (0..).zip(ports).map(|(id, port)| doc! { "_id": id, "host": format!("127.0.0.1:{port}") }).collect();
        let initiate = doc! { "replSetInitiate": doc! { "_id": "rs0", "members": members }, "$db": "admin" };
        while !Connection::to(ports[0])
            .and_then(|mut first| first.run(&initiate))
            .is_ok_and(|reply| !reply.contains("code"))
        {
            sleep(Duration::from_millis(100));
        }
        set
    }

    fn spawn(&self, port: u16) -> Child {
        let folder = self.folder.path().join(port.to_string());
        std::fs::create_dir_all(&folder).unwrap();
        let mut command = Command::new(&self.program[0]);
        command
            .args(&self.program[1..])
            .args(["--replSet", "rs0", "--nounixsocket", "--port", &port.to_string(), "--dbpath"])
            .arg(folder);
        command.stdout(Stdio::null()).spawn().unwrap()
    }

    /// Waits until the other two are secondaries.
    fn primary(&self) -> usize {
        loop {
            let hellos = self.ports.map(|port| {
                Connection::to(port).and_then(|mut member| member.run(&doc! { "hello": 1, "$db": "admin" }))
            });
            let says = |member: usize, field| {
                hellos[member].as_ref().is_ok_and(|hello| matches!(hello.get(field), Some(Value::Bool(true))))
            };
            match (0..3).find(|&member| says(member, "isWritablePrimary")) {
                Some(primary) if (0..3).all(|member| member == primary || says(member, "secondary")) => return primary,
                _ => sleep(Duration::from_millis(100)),
            }
        }
    }

    fn cpu_seconds(&self) -> f64 {
        let ticks = |member: &Child| -> f64 {
            let stat = std::fs::read_to_string(format!("/proc/{}/stat", member.id())).unwrap();
            stat.rsplit_once(") ")
                .unwrap()
                .1
                .split(' ')
                .skip(11)
                .take(2)
                .map(|ticks| ticks.parse::<f64>().unwrap())
                .sum()
        };
        self.members.iter().map(ticks).sum::<f64>() / 100.0
    }

    /// Writes a second, and writes a CPU-second.
    fn load(&self, command: &(impl Fn() -> DocBuf + Sync)) -> [f64; 2] {
        let (port, cpu, start) = (self.ports[self.primary()], self.cpu_seconds(), Instant::now());
        let write = || {
            let mut connection = Connection::to(port).unwrap();
            std::iter::repeat_with(|| connection.write(command())).take_while(|()| start.elapsed() < TURN).count()
        };
        let writes: usize = std::thread::scope(|scope| {
            [(); CONNECTIONS].map(|()| scope.spawn(write)).map(|writer| writer.join().unwrap()).iter().sum()
        });
        [writes as f64 / start.elapsed().as_secs_f64(), writes as f64 / (self.cpu_seconds() - cpu)]
    }

    /// In microseconds.
    fn secondary_p95(&self, secondary: usize, documents: i64) -> f64 {
        let (mut connection, start, mut times) =
            (Connection::to(self.ports[secondary]).unwrap(), Instant::now(), Vec::new());
        while start.elapsed() < TURN {
            let filter = doc! { "_id": fastrand::i64(0..documents) };
            let find = doc! { "find": "items", "filter": filter, "$readPreference": doc! { "mode": "secondary" }, "$db": "bench" };
            let (asked, reply) = (Instant::now(), connection.run(&find).unwrap());
            times.push(asked.elapsed());
            assert!(reply.to_string().contains("text"), "{reply}");
            sleep(Duration::from_millis(2));
        }
        times.sort();
        times[times.len() * 95 / 100].as_secs_f64() * 1e6
    }

    fn failover_seconds(&mut self) -> f64 {
        let hosts = self.ports.map(|port| format!("127.0.0.1:{port}")).join(",");
        let client =
            mongodb::sync::Client::with_uri_str(format!("mongodb://{hosts}/?replicaSet=rs0&w=majority")).unwrap();
        let insert = || client.database("bench").collection("marks").insert_one(mongodb::bson::doc! {}).run().unwrap();
        let primary = self.primary();
        sleep(Duration::from_secs(2));
        insert();
        let killed = Instant::now();
        self.members[primary].kill().and_then(|()| self.members[primary].wait()).unwrap();
        insert();
        let time = killed.elapsed();
        self.members[primary] = self.spawn(self.ports[primary]);
        time.as_secs_f64()
    }
}

fn confine(process: u32, cores: &CpuSet) {
    for thread in std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten() {
        // A thread may have ended.
        _ = sched_setaffinity(thread.file_name().to_str().and_then(|id| Pid::from_raw(id.parse().ok()?)), cores);
    }
}

fn medians<const N: usize>(mut turn: impl FnMut() -> [f64; N]) -> [f64; N] {
    let turns = [(); TURNS].map(|()| turn());
    std::array::from_fn(|figure| {
        let mut values = turns.map(|turn| turn[figure]);
        values.sort_by(f64::total_cmp);
        values[TURNS / 2]
    })
}

fn measure(name: &str, program: Vec<String>) {
    let (mut set, next_id, text) = (Set::start(program), AtomicI64::new(0), "lorem ipsum ".repeat(15));
    let insert = || doc! { "insert": "items", "documents": array![doc! { "_id": next_id.fetch_add(1, Ordering::Relaxed), "text": text }] };
    let [rate, per_cpu] = medians(|| set.load(&insert));
    println!("{name}: {rate:.0} inserts a second, and {per_cpu:.0} a CPU-second");

    let change = doc! { "q": doc! { "_id": 0 }, "u": doc! { "$inc": doc! { "n": 1 } } };
    let [rate, _] = medians(|| set.load(&|| doc! { "update": "items", "updates": array![&change] }));
    println!("{name}: {rate:.0} updates a second of a hot document");

    let documents = next_id.load(Ordering::Relaxed);
    let (all_cores, secondary) = (sched_getaffinity(None).unwrap(), (set.primary() + 1) % 3);
    let (mut own_core, mut other_cores) = (CpuSet::new(), all_cores);
    let first = (0..CpuSet::MAX_CPU).find(|&core| all_cores.is_set(core)).unwrap();
    own_core.set(first);
    other_cores.unset(first);
    for (place, member) in set.members.iter().enumerate() {
        confine(member.id(), if place == secondary { &own_core } else { &other_cores });
    }
    sched_setaffinity(None, &own_core).unwrap();
    let load = || sched_setaffinity(None, &other_cores).map(|()| set.load(&insert)).expect("two cores");
    let [idle, busy, ratio, rate] = medians(|| {
        let idle = set.secondary_p95(secondary, documents);
        let (busy, [rate, _]) = std::thread::scope(|scope| {
            let writers = scope.spawn(load);
            (set.secondary_p95(secondary, documents), writers.join().unwrap())
        });
        [idle, busy, busy / idle, rate]
    });
    set.members.iter().map(Child::id).chain([std::process::id()]).for_each(|process| confine(process, &all_cores));
    println!(
        "{name}: a secondary's p95 is {idle:.0} µs idle and {busy:.0} µs under {rate:.0} inserts a second ({ratio:.2} times)"
    );

    let mut all = Vec::new();
    let [seconds] = medians(|| [*all.push_mut(set.failover_seconds())]);
    println!("{name}: writes resume {seconds:.2} s after kill -9 (all turns: {all:.2?})");
}

fn main() {
    let skink = std::env::var("SKINK").unwrap_or_else(|_| env!("CARGO_BIN_EXE_skink").into());
    measure("Skink", vec![skink, "serve".into()]);
    if let Ok(mongod) = std::env::var("MONGOD") {
        measure("MongoDB", vec![mongod]);
    }
}
