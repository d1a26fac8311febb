//! Sends 8-byte records from one timely-dataflow worker to another over loopback
//! TCP, with both in this process, and prints one line of JSON.
//!
//!     timely-peer records|batches [--batch N] [--window N] [--warmup-ms N] [--duration-ms N]
//!
//! `records` is the exchange as its manual uses it: a `Vec<u64>`, routed record by
//! record. `batches` is the fastest that timely allows: whole containers, which
//! are copied once into the send buffer and read in place from the receive buffer.

use std::io::Write;
use std::net::TcpListener;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{DistributorPact, Exchange, ParallelizationContract};
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message};
use timely::dataflow::operators::{generic::Operator, Input, Probe};
use timely::progress::Stamp;
use timely::worker::Worker;
use timely::{Accountable, CommunicationConfig, Config, Container, WorkerConfig};

/// The number that the receiver expects next, which is also how many it has had.
static RECEIVED: AtomicU64 = AtomicU64::new(0);

trait Numbers: Container + Clone {
    fn refill(&mut self, first: u64, count: u64);
    fn numbers(&self) -> &[u64];
}

impl Numbers for Vec<u64> {
    fn refill(&mut self, first: u64, count: u64) {
        self.clear();
        self.extend(first..first + count);
    }
    fn numbers(&self) -> &[u64] {
        self
    }
}

/// Numbers that are written as they lie in memory.
#[derive(Clone, Default)]
struct Flat {
    own: Vec<u64>,
    received: Option<Bytes>,
}

impl Numbers for Flat {
    fn refill(&mut self, first: u64, count: u64) {
        self.own.refill(first, count);
    }
    fn numbers(&self) -> &[u64] {
        self.received.as_ref().map_or(&self.own, |bytes| bytemuck::cast_slice(bytes))
    }
}

impl Accountable for Flat {
    fn record_count(&self) -> i64 {
        self.numbers().len() as i64
    }
}

impl ContainerBytes for Flat {
    fn from_bytes(bytes: Bytes) -> Self {
        Flat { own: Vec::new(), received: Some(bytes) }
    }
    fn length_in_bytes(&self) -> usize {
        8 * self.numbers().len()
    }
    fn into_bytes<W: Write>(&self, writer: &mut W) {
        writer.write_all(bytemuck::cast_slice(self.numbers())).unwrap();
    }
}

struct ToReceiver;

impl<C: Default> Distributor<C> for ToReceiver {
    fn partition<T: Clone, P: Push<Message<T, C>>>(&mut self, container: &mut C, stamp: &Stamp<T>, pushers: &mut [P]) {
        Message::push_at(container, stamp.clone(), &mut pushers[1]);
    }
    fn flush<T: Clone, P: Push<Message<T, C>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}

fn option(name: &str, default: u64) -> u64 {
    let value = std::env::args().skip_while(|arg| arg != name).nth(1);
    value.map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} wants a number")))
}

/// Timely has no backpressure, so the sender keeps `window` batches in flight by a probe.
fn exchange<C: Numbers>(worker: &mut Worker, pact: impl ParallelizationContract<u64, C>) {
    let (batch, window) = (option("--batch", 32 << 10), option("--window", 8));
    let (mut input, probe) = worker.dataflow::<u64, _, _>(|scope| {
        let (input, stream) = scope.new_input::<C>();
        let checked = stream.unary::<CapacityContainerBuilder<Vec<()>>, _, _, _>(pact, "Check", |_, _| {
            |input, _| {
                input.for_each(|_, data: &mut C| {
                    let (numbers, first) = (data.numbers(), RECEIVED.load(Relaxed));
                    assert_eq!(numbers.first(), Some(&first), "a batch is out of order");
                    assert_eq!(numbers.iter().zip(first..).fold(0, |bad, (got, want)| bad | (got ^ want)), 0, "a record is wrong");
                    RECEIVED.store(first + numbers.len() as u64, Relaxed);
                })
            }
        });
        (input, checked.probe().0)
    });
    if worker.index() == 1 {
        return; // which closes its input; timely then steps the worker for as long as data comes
    }
    let mut container = C::default();
    for round in 0.. {
        container.refill(round * batch, batch);
        input.send_batch(&mut container);
        input.advance_to(round + 1);
        worker.step();
        while probe.less_than(&(round + 1).saturating_sub(window)) {
            worker.step_or_park(None);
        }
    }
}

fn main() {
    let in_batches = match std::env::args().nth(1).as_deref() {
        Some("batches") => true,
        Some("records") => false,
        _ => panic!("want records or batches"),
    };
    let probes = [(); 2].map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses: Vec<_> = probes.into_iter().map(|probe| probe.local_addr().unwrap().to_string()).collect();
    for process in 0..2 {
        let communication = CommunicationConfig::Cluster { threads: 1, process, addresses: addresses.clone(), report: false, zerocopy: true };
        std::thread::spawn(move || {
            timely::execute(Config { communication, worker: WorkerConfig::default() }, move |worker| match in_batches {
                true => exchange::<Flat>(worker, DistributorPact(|_| ToReceiver)),
                false => exchange::<Vec<u64>>(worker, Exchange::new(|_: &u64| 1)),
            })
            .unwrap()
        });
        std::thread::sleep(Duration::from_millis(50)); // a dial that comes before the listener waits a second
    }
    let started = Instant::now();
    while RECEIVED.load(Relaxed) == 0 {
        assert!(started.elapsed().as_secs() < 10, "no record has come");
        std::thread::sleep(Duration::from_millis(1));
    }
    std::thread::sleep(Duration::from_millis(option("--warmup-ms", 500)));
    let (before, start) = (RECEIVED.load(Relaxed), Instant::now());
    std::thread::sleep(Duration::from_millis(option("--duration-ms", 2000)));
    let rate = (RECEIVED.load(Relaxed) - before) as f64 / start.elapsed().as_secs_f64();
    println!(r#"{{"records_per_sec":{rate},"bytes_per_sec":{}}}"#, 8.0 * rate);
}
