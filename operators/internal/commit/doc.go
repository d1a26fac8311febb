// Package commit is the protocol by which a job's nodes agree on how it ends.
//
// Each node takes the same steps, and none takes a step before all have taken
// the one before: prepare, run, commit, pledge. A node that has pledged knows that
// all have committed, and from then on undoes its work only if rank 0 says so.
// When all have pledged, rank 0 completes the job, and that is the decision.
//
// # Promises
//
//   - No task runs unless all nodes have the same fingerprint.
//   - No node reports success unless rank 0 has completed the job.
//   - No node aborts a job that rank 0 has completed. One that loses rank 0
//     after its pledge ends undecided, and leaves its files alone.
//   - Nodes that hear from rank 0 in time report the same root cause. An error
//     that only follows from another node's is the cause only if none other comes.
//   - Every node ends, if its own work returns and a dead peer is reported lost.
//
// A [Machine] is one node's side, with no I/O, clock or goroutine: events go in
// and actions come out. A [Driver] carries its actions out.
package commit
