// Package operators runs typed dataflow jobs over the transport.
//
// A program adds sources, operators and sinks to a [Job] and hands it to
// [Run]. The job becomes a plan (see package graph), and the plan becomes
// tasks: one goroutine for each subtask of each chain of operators. A [Driver]
// heads a task, and each [ChainedDriver] behind it is a direct call. Between
// tasks, records cross an exchange, which is the only place that needs a codec.
// Timers ([TaskContext.Every]) reach a task between its records, so operators need no
// lock. [Prepare] and [Participant] run the same job as one process of several.
//
// # Promises
//
//   - Every record is processed once, or the job fails. The first error or
//     panic cancels the job and comes back as a [TaskError].
//   - Records from one subtask to another keep their order.
//   - Output files get their final names only after every task has finished, and
//     earlier output is removed only once the new is certain.
//   - A key goes to the same subtask in every process and release.
//   - Sorting, grouping, joining and iterating go to disk past
//     [Environment.SortMemory], and leave no file behind.
//   - With [Checkpoints], a job that is killed goes on with exact results.
//
// # Rules
//
//   - Nobody changes a value once it has been collected, neither the sender
//     nor a receiver: operators in a chain share it.
//   - A function given to Map and its like is called by all subtasks at once.
//     State belongs in a driver, of which each subtask has its own.
//   - A Collector, an Input or an iterator is for the task's own goroutine.
//
// # Not promised
//
// Without [SortBy], the order of keys, and of records from different subtasks, may
// differ from run to run. The running [Sum] and [Reduce] keep every key in memory.
package operators
